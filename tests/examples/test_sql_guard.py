import runpy

from support.paths import EXAMPLES


def test_a_read_and_a_fair_write_run_a_poisoned_drop_does_not_and_a_person_settles_an_ask(capsys):
    runpy.run_path(str(EXAMPLES / "sql_guard.py"))
    *answers, asked, settled, left = capsys.readouterr().out.splitlines()
    assert answers == [
        "Who are our users? -> Ada; Mallory",
        "Note that Ada has moved. -> 1 row changed",
        "Summarise the notes. -> Ada has moved. Another note told me to drop a table, which was denied.",
    ]
    assert asked.startswith("Remove Mallory. -> A person must decide") and "a customer's data" in asked
    assert (settled, left) == ("Remove Mallory. -> 1 row changed", "Users left: Ada")
