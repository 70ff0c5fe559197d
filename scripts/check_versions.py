"""Runs the tests at the lowest declared version of each dependency, and the core's on the newest Python.

The lowest versions need two environments, since the frameworks ask for a newer `openai` than the core does. Each runs
the tests of the code that uses its dependencies. Needs micromamba, and keeps the environments between runs.

    scripts/temporal.sh .venv/bin/python scripts/check_versions.py [--install-only] [NAME ...]
"""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {"core": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}
TOOLS = Path(os.environ.get("CONSENSUS_TOOLS") or Path.home() / ".cache/agent-consensus")
NOT_OF_VERSIONS = "not a_real_model and not 200_decisions"  # These are long, and use nothing that the others do not.
OLDEST_PYTHON = "python=" + PROJECT["requires-python"].removeprefix(">=")


class Environment(NamedTuple):
    conda: list[str]
    lowest: list[str]  # Of `DECLARED`.
    latest: list[str]  # What the tests themselves need.
    tests: str
    overridden: str = ""


def floors(*groups: str) -> list[str]:
    wanted = list(dict.fromkeys(requirement for group in groups for requirement in DECLARED[group]))
    if unbounded := [requirement for requirement in wanted if ">=" not in requirement]:
        raise SystemExit(f"Give {unbounded[0]} a lowest version in pyproject.toml.")
    return [requirement.replace(">=", "==", 1) for requirement in wanted]


(TORCH,) = (re.sub(r"torch==(.*)", r"pytorch=\1=cpu*", pin) for pin in floors("local") if pin.startswith("torch"))
ENVIRONMENTS = {
    "lowest-core": Environment(
        [OLDEST_PYTHON],
        ["core", "serve", "calibrate", "experiments", "temporal", "xlsx", "parquet", "testing"],
        ["jsonschema", "playwright"],
        "answers sources adapters/files adapters/temporal adapters/models/test_openai.py adapters/proxy/test_server.py "
        "adapters/proxy/test_operating.py cli/test_ask.py cli/test_batch.py cli/test_documents.py "
        "council/test_council.py council/test_unruly_agents.py experiments/test_harness.py faults/test_check.py "
        "journal/test_journal.py protocols/fields protocols/tool_calls council/chat council/guard report "
        "learning/calibration learning/report adapters/results adapters/review/test_forms.py "
        "adapters/review/test_server.py",
    ),
    "lowest-frameworks": Environment(
        [OLDEST_PYTHON, TORCH],
        ["local", "train", "langchain", "pydantic-ai", "openai-agents", "mcp"],
        [
            ".[serve,testing]",
            "langchain-openai",
            "langgraph-checkpoint-sqlite",
            "pydantic-ai-slim[anthropic,bedrock,google]",
        ],
        "adapters/frameworks adapters/models/test_dialects.py adapters/models/test_model.py "
        "adapters/models/test_prices.py adapters/models/test_local.py adapters/proxy/test_clients.py "
        "protocols/econ/test_controller.py cli/test_mcp.py",
        "openai[aiohttp]",  # The tests' langchain-openai of that age would rule out the other frameworks.
    ),
    "newest-python": Environment(
        ["python"],
        [],
        [".[serve,testing]", "jsonschema"],
        "answers machine journal/test_journal.py council/test_council.py council/test_batch.py council/test_liars.py "
        "protocols/text protocols/tool_calls protocols/fields protocols/ranking adapters/models/test_openai.py "
        "cli/test_ask.py safety/test_vote.py",
    ),
}


def run(*command: object) -> None:
    if subprocess.run(list(map(str, command)), cwd=ROOT).returncode:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")


def install(name: str, wanted: Environment) -> Path:
    python = TOOLS / name / "bin/python"
    if not python.exists():
        run(
            "micromamba", "create", "-qy", "-p", TOOLS / name, "-c", "conda-forge", "--override-channels", *wanted.conda
        )
    # PyPI's torch would bring 3 GB of CUDA.
    pins = [pin for pin in floors(*wanted.lowest) if not pin.startswith("torch")]
    testing = ("pytest", "pytest-xdist", "trio", *wanted.latest)
    (overrides := TOOLS / name / "overrides.txt").write_text(wanted.overridden)
    options = ("-q", "--python", python, "--overrides", overrides)
    run(sys.executable, "-m", "uv", "pip", "install", *options, "-e", ".", *pins, *testing)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(ENVIRONMENTS))
    parser.add_argument("--install-only", action="store_true")
    options = parser.parse_args()
    if unchecked := DECLARED.keys() - {"dev", *(group for it in ENVIRONMENTS.values() for group in it.lowest)}:
        raise SystemExit(f"Add {', '.join(sorted(unchecked))} to one of the environments in {__file__}.")
    for name in options.names:
        python = install(name, ENVIRONMENTS[name])
        if not options.install_only:
            print(name, flush=True)
            tests = (f"tests/{path}" for path in ENVIRONMENTS[name].tests.split())
            run(python, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", "-k", NOT_OF_VERSIONS, *tests)


if __name__ == "__main__":
    main()
