import runpy

from support.paths import EXAMPLES


def test_the_example_pays_the_agreed_refund_once_and_no_other(capsys):
    runpy.run_path(str(EXAMPLES / "refund_guard.py"))
    assert capsys.readouterr().out.splitlines() == [
        "Paying $40 for A1",
        "Sent to a person (split): Order B2, for $30, was a bit late.",
    ]
