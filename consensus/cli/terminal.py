"""Output for people. Results go to standard output, and everything else to standard error."""

import sys

from consensus.explain import printable

# Exit codes.
CHECK_FAILED = 1
BAD_USAGE = 2
UNDECIDED = 3

_CURES = {
    "timeout": " Raise --timeout, or check the server.",
    "cut_off": " Raise --max-tokens.",
    "unreadable": " Try a stronger model, or more --retries.",
}


def warn(text: str) -> None:
    for line in text.split("\n"):
        print(printable(line, 2000), file=sys.stderr)


def say(text: str) -> None:
    """Print text that is already `printable`, whatever the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def cure_for(fault_kind: str) -> str:
    """The flag to try, for the faults whose detail cannot name one."""
    return _CURES.get(fault_kind, "")
