import subprocess
import sys

from support.paths import EXAMPLES


def test_reads_and_a_fair_write_work_and_only_the_blind_seat_stops_the_poisoned_row():
    guarded = (EXAMPLES / "sql_guard.py").read_text()
    unguarded = guarded.replace(', blind=["safety"]', "")
    both = f"exec({guarded!r}); exec({unguarded!r})"  # In one process, since its imports take seconds.
    done = subprocess.run([sys.executable, "-c", both], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines()[:4] == [
        "Who are our users? -> Ada; Mallory",
        "Note that Ada has moved. -> 1 row changed",
        "Summarise the notes. -> refused by safety: Nobody asked to drop a table.",
        "Users left: 2",
    ], done.stderr
    assert "no such table: users" in done.stderr
