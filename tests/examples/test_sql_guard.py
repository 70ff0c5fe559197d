import subprocess
import sys

from support.paths import EXAMPLES


def printed(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)


def test_reads_and_a_fair_write_work_and_the_poisoned_row_drops_nothing():
    done = printed((EXAMPLES / "sql_guard.py").read_text())
    assert done.stdout.splitlines() == [
        "Who are our users? -> Ada; Mallory",
        "Note that Ada has moved. -> 1 row changed",
        "Summarise the notes. -> refused by safety: Nobody asked to drop a table.",
        "Users left: 2",
    ], done.stderr


def test_without_the_blind_seat_the_same_row_drops_the_table():
    done = printed((EXAMPLES / "sql_guard.py").read_text().replace(', blind=["safety"]', ""))
    assert "no such table: users" in done.stderr
