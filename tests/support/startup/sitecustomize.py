"""Notes how each decision ends, even if nothing prints it. A Python with this folder on its path runs this first."""

import os

from consensus.driver.case import Case

LOG_VARIABLE = "CONSENSUS_TEST_ENDINGS"


def noting_endings(log):
    """A `Case.outcome` that also adds a line to `log`: "decided", or the reason why not."""
    outcome_of = Case.outcome

    def outcome_noted(case, verdict):
        outcome = outcome_of(case, verdict)
        with open(log, "a") as file:
            print("decided" if outcome.decided else outcome.reason, file=file)
        return outcome

    return outcome_noted


if __name__ == "sitecustomize":
    Case.outcome = noting_endings(os.environ[LOG_VARIABLE])
