"""Running a property suite on a temporary copy of the library in which one file is changed."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_SECONDS = 180
# A mutant may loop, and must not take the machine's memory with it. Shrinking its failure would only take time.
_PYTEST = """
import hypothesis, pytest, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
hypothesis.settings.register_profile("unshrunk", phases=["explicit", "generate"])
hypothesis.settings.load_profile("unshrunk")
sys.exit(pytest.main())
"""


@contextmanager
def changed_copy(module: str, source: str) -> Iterator[Path]:
    """`module` is a path inside `consensus/`."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copytree(ROOT / "consensus", copy / "consensus")
        shutil.copytree(ROOT / "tests", copy / "tests", ignore=shutil.ignore_patterns("released"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        (copy / "consensus" / module).write_text(source, encoding="utf-8")
        yield copy


def failure(copy: Path, module: str, *suites: str, nearest: bool = False, topic: str = "") -> str | None:
    """What the first failure says, if there is one. Tests of `topic`, or else of `module`, come first."""
    files = [path for suite in suites for path in sorted((copy / "tests" / suite).glob("test_*.py"))]
    place = f"/{topic}/" if topic else module
    files.sort(key=lambda path: (f"/{path.stem.removeprefix('test_')}/" not in place, path.name != "test_vote.py"))
    chosen = [str(files[0]), "-k", "seeded_slice"] if nearest else map(str, files)
    command = [sys.executable, "-c", _PYTEST, "-xq", "--tb=short", "-p", "no:cacheprovider", *chosen]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(copy)}
    environment["CONSENSUS_TEST_MUTANT"] = "1"  # A safety test then asks for no least number of decisions.
    try:
        done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it still runs after {MOST_SECONDS} s"
    if done.returncode == 0:
        return None
    said = re.search(r"Violation: (.*)", done.stdout) or re.search(r"^E +(.*)", done.stdout, re.MULTILINE)
    return said[1] if said else (done.stdout + done.stderr)[-2000:]
