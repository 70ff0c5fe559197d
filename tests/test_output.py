import errno
import itertools
import os
import stat
import sys

import pytest

from consensus import Council, output
from consensus.output import is_output, replacing, write_file
from support.cli import run


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "out.csv"


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_only_what_it_did_not_write_is_kept(file, caplog):
    file.write_bytes(b"mine")
    file.chmod(0o640)
    write_file(file, b"one")
    write_file(file, b"two")
    file.write_bytes(b"edited")
    write_file(file, b"three")
    file.write_bytes(b"four")
    write_file(file, b"four")
    assert visible(file.parent) == {"out.csv": b"four", "out.kept.csv": b"mine", "out.kept2.csv": b"edited"}
    assert {mode(path) for path in file.parent.iterdir()} == {0o640}
    assert [message.rpartition(os.sep)[2] for message in caplog.messages] == ["out.kept.csv.", "out.kept2.csv."]


@pytest.mark.parametrize("before", [None, "ours", "edited"])
def test_a_kill_at_any_line_loses_nothing_and_leaves_nothing(tmp_path, monkeypatch, before):
    """What is on disk at each line of the writer is what a kill there would leave."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    file, states = tmp_path / "out.csv", []
    if before:
        write_file(file, b"old")
        file.write_bytes(b"edited" if before == "edited" else b"old")

    def note(frame, event, argument):
        if frame.f_code.co_filename != output.__file__:
            return None
        states.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
        return note

    usual = sys.gettrace()
    sys.settrace(note)
    try:
        write_file(file, b"new")
    finally:
        sys.settrace(usual)
    distinct = [state for state, _ in itertools.groupby(states)]
    assert len(distinct) > 5
    kept = {"out.kept.csv": b"edited"} if before == "edited" else {}
    for number, state in enumerate(distinct):
        assert state.get("out.csv") in (states[0].get("out.csv"), b"new")
        (folder := tmp_path / str(number)).mkdir()
        for name, content in state.items():
            (folder / name).write_bytes(content)
        write_file(folder / "out.csv", b"newer")
        assert visible(folder) == {"out.csv": b"newer", **kept}
        assert [path.name for path in folder.glob(".*")] == [".out.csv.written"]


def test_ctrl_c_leaves_the_folder_as_it_was(file):
    file.write_bytes(b"mine")
    with pytest.raises(KeyboardInterrupt), replacing(file) as draft:
        assert mode(draft) == 0o600
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == {file: b"mine"}


def test_one_file_has_one_writer(file):
    with replacing(file) as draft:
        draft.write_bytes(b"first")
        with pytest.raises(ValueError, match="being written by another command"):
            write_file(file, b"second")
    assert file.read_bytes() == b"first"


@pytest.mark.parametrize(
    ("name", "cause"), [("no/out.csv", "folder does not exist"), (".", "it is a folder"), ("x" * 250, "too long")]
)
def test_a_bad_place_is_refused_before_any_work(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause), replacing(tmp_path / name):
        pytest.fail("The work began.")


def test_a_link_is_followed(tmp_path, file):
    (link := tmp_path / "link.csv").symlink_to(file)
    write_file(link, b"one")
    assert link.is_symlink() and file.read_bytes() == b"one"


def test_a_pipe_is_written_to_and_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo() and list(tmp_path.iterdir()) == [pipe]


@pytest.mark.parametrize(
    ("is_folder", "given", "wanted"),
    [(False, 0o600, 0o600), (False, 0o640, 0o640), (False, 0o666, 0o644), (True, 0o700, 0o600), (True, 0o755, 0o644)],
)
def test_a_new_file_is_no_more_readable_than_its_source(tmp_path, file, is_folder, given, wanted):
    source = tmp_path / "source"
    source.mkdir() if is_folder else source.touch()
    source.chmod(given)
    write_file(file, b"one", [source])
    assert mode(file) == wanted


def test_groups_are_minded(tmp_path, file):
    others = {1} if os.geteuid() == 0 else set(os.getgroups()) - {tmp_path.stat().st_gid, os.getegid()}
    if not others:
        pytest.skip("This user has only one group.")
    (source := tmp_path / "source").touch(0o640)
    os.chown(source, -1, group := min(others))
    write_file(file, b"one", [source])
    write_file(source, b"two")
    assert (mode(file), mode(source), source.stat().st_gid) == (0o600, 0o640, group)


@pytest.mark.parametrize(
    ("number", "cause"), [(errno.ENOSPC, "disk is full. Free"), (errno.EDQUOT, "quota"), (errno.EFBIG, "ulimit -f")]
)
def test_a_full_disk_is_named_with_its_cure(file, number, cause):
    write_file(file, b"whole")
    with pytest.raises(ValueError, match=f"out.csv cannot be written: .*{cause}"), replacing(file):
        raise OSError(number, os.strerror(number))
    assert file.read_bytes() == b"whole"


def test_outputs_are_told_from_documents(tmp_path):
    for name in ("out.csv", "notes", "letter.txt", "letter.kept.txt", "out.csv.partial"):
        (tmp_path / name).write_bytes(b"mine")
    write_file(tmp_path / "notes", b"ours")
    write_file(tmp_path / "out.csv", b"ours")
    (tmp_path / "out.csv").write_bytes(b"edited")
    with replacing(tmp_path / "letter.txt"):
        documents = {path.name for path in tmp_path.iterdir() if not is_output(path)}
    assert documents == {"letter.txt", "letter.kept.txt", "out.csv.partial"}


@pytest.fixture
def journal(tmp_path):
    assert Council([lambda request: True], answer=bool, journal=tmp_path / "j.db").decide_sync("Well?").value is True
    (tmp_path / "j.db").chmod(0o600)
    return tmp_path / "j.db"


def test_a_report_is_as_private_as_its_journal_and_keeps_what_was_there(tmp_path, journal, caplog):
    assert run("report", journal).exit_code == 0 and mode(tmp_path / "j.html") == 0o600
    (other := tmp_path / "other.db").write_bytes(b"another journal")
    assert run("report", journal, "--out", other).stderr.count("is kept as") == 1
    assert (tmp_path / "other.kept.db").read_bytes() == b"another journal" and not caplog.messages


def test_a_journal_in_use_is_never_replaced(tmp_path, journal):
    for name in ("other.db", "other.db-wal"):
        (tmp_path / name).write_bytes(b"live")
    result = run("report", journal, "--out", tmp_path / "other.db")
    assert (result.exit_code, "in use" in result.stderr, (tmp_path / "other.db").read_bytes()) == (2, True, b"live")


def test_any_other_error_of_the_system_is_put_in_words(journal):
    result = run("experiment", "guard", "--limit", 1, "--out", journal / "run")
    assert (result.exit_code, result.stderr) == (
        2,
        f"Error: {journal / 'run'} cannot be used: a part of its path is not a folder. Check the name.\n",
    )
