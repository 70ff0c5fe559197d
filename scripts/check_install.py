"""Checks that the committed project works when installed elsewhere: from a wheel, and from a git URL."""

import json
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.server import ModelServer  # noqa: E402

APP = """
import adapters, consensus.adapters.models.openai, consensus.faults, importlib.util
print(adapters.OWNER, importlib.util.find_spec("faults"))
"""


def run(*command: object, cwd: Path, code: int = 0) -> str:
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)
    if done.returncode != code or "Traceback" in done.stderr:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: expected {wanted!r}, found {found!r}")
    print(f"ok: {what}")


def build_wheel(work: Path) -> Path:
    """From a clone with no symlinks, as on Windows."""
    run("git", "clone", "-q", "-c", "core.symlinks=false", ROOT, "clone", cwd=work)
    run(sys.executable, "-m", "build", "--outdir", work, "clone", cwd=work)
    (wheel,) = work.glob("*.whl")
    tracked = run("git", "ls-files", "consensus", "adapters", "faults", cwd=work / "clone").split()
    wanted = {"consensus/" + name.removeprefix("consensus/") for name in tracked} | {"consensus_command.py"}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    unpacked = {"consensus/adapters", "consensus/faults"}
    expect(packed ^ wanted, unpacked, "the wheel holds every source and data file")
    return wheel


def main(work: Path, url: str) -> None:
    app, scripts = work / "app", work / "venv" / "bin"
    (app / "adapters").mkdir(parents=True)
    (app / "adapters" / "__init__.py").write_text("OWNER = 'app'")
    venv.create(work / "venv", with_pip=True)
    ask = [scripts / "consensus", "ask", "Which?", "--options", "a,b"]
    for name, source in {"wheel": build_wheel(work), "git URL": f"git+{ROOT.as_uri()}"}.items():
        run(scripts / "pip", "install", "-q", source, cwd=work)
        printed = run(*ask, "--base-url", url, "--model", "m", "--seats", 3, "--json", cwd=app)
        expect(json.loads(printed)["value"], "b", f"consensus ask, installed from a {name}")
        expect(run(scripts / "python", "-c", APP, cwd=app), "app None\n", "the app keeps its own adapters package")
        expect("[local]" in run(*ask, cwd=app, code=2), True, "a missing extra gives its install command")
        for group in ([], ["experiment"]):
            run(scripts / "consensus", *group, "--help", cwd=app)
        run(scripts / "pip", "uninstall", "-qy", "agent-consensus", cwd=work)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer(lambda body: "b") as server:
        main(Path(folder), server.url)
