"""What import-linter cannot say about the layout."""

import graphlib
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter

import grimp

from support.paths import ROOT

SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for folder in ("consensus", "adapters", "faults")
    for path in (ROOT / folder).rglob("*.py")
    if not path.is_relative_to(ROOT / "consensus/adapters") and not path.is_relative_to(ROOT / "consensus/faults")
}


def test_no_files_import_each_other():
    graph = grimp.build_graph("consensus", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def test_every_module_is_in_a_layer_and_no_import_is_excused():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert [contract["name"] for contract in contracts if any("ignore" in key for key in contract)] == []
    layers = {f"consensus.{name}" for layer in contracts[0]["layers"] for name in re.split(" [|:] ", layer)}
    graph = grimp.build_graph("consensus", cache_dir=None)
    assert graph.find_children("consensus") | graph.find_children("consensus.protocols") == {
        "consensus.protocols",
        *layers,
    }


def test_only_plugins_and_commands_are_imported_by_name():
    by_name = {path for path, text in SOURCES.items() if re.search(r"import_module|resolve_name|__import__", text)}
    assert by_name == {"consensus/cli/catalogue.py", "consensus/plugins/registry.py"}


def test_no_two_classes_share_a_name():
    classes = Counter(name for text in SOURCES.values() for name in re.findall(r"^class (\w+)", text, re.MULTILINE))
    assert len(classes) > 100
    assert [name for name, times in classes.items() if times > 1] == []


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    extra = {folder.as_posix() for folder in folders if not (ROOT / "consensus" / folder).is_dir()}
    assert extra == {"safety", "liveness", "examples", "released"}


def test_a_new_built_in_needs_only_its_own_file(tmp_path):
    shutil.copytree(ROOT / "consensus", tmp_path / "consensus")
    shutil.copy(ROOT / "examples/lead_by_k.py", tmp_path / "consensus/rules")
    shutil.copy(ROOT / "examples/ring_debate.py", tmp_path / "consensus/protocols")

    def printed(*arguments):
        command = [sys.executable, "-c", "from consensus.cli.main import main; main()", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    simulated = printed("simulate", "--runs", "300", "--workers", "1")
    assert "lead_by_k" in simulated
    assert "ring_debate" in simulated
    assert "--neighbours" in printed("ask", "--help")
