"""Where `protocol.py` looks for this, until it takes its reader's `form`."""

from consensus.answers.forms.form import Form


def CoreForm(form: Form) -> Form:
    return form
