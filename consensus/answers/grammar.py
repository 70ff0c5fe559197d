"""What the patterns for reading replies are built with."""

APOSTROPHE = "['’]"
NOT_CONTRACTED = f"n{APOSTROPHE}t"  # The end of "isn't".
LETTER = r"[^\W\d_]"
LINE_BREAK = r"\r?\n"
HEADING_MARKS = r"[#* ]{0,6}"  # Markdown's, as in "## **".
FENCE_LANGUAGE = r"[\w+-]{0,20}"  # The "json" of ```json.


def either(*choices: str) -> str:
    """A pattern for one of `choices`, which are tried in order."""
    return f"(?:{'|'.join(choices)})"
