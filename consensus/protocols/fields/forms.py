"""Where `protocol.py` and the review adapter look for these, until they import `consensus.answers.forms`."""

from consensus.answers.forms.form import ABSENT, Form

__all__ = ["ABSENT", "Form", "SchemaForm"]


def SchemaForm(forms: list[Form]) -> Form:
    return forms[0]
