"""Finding a decision that an older release submitted. Its workflow is named after that release's defaults."""

from typing import Any

from temporalio.client import Client, WorkflowExecutionStatus

from consensus.adapters.temporal.messages import Submission
from consensus.adapters.temporal.server import name_of, status_of, submission_of
from consensus.driver.case import Case
from consensus.machine.plugin import stated_options

_ROUNDS = 2
_STANDING = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.COMPLETED)


async def name_in_use(client: Client, case: Case, wanted: Submission) -> str:
    """The name under which the same program has this decision already, or else today's."""
    today, then = name_of(wanted.setup, wanted.id), name_of(_as_it_was(wanted.setup, case), wanted.id)
    if then == today or not case.named:
        return today
    first = client.get_workflow_handle(f"{then}/1")
    if await status_of(first) in _STANDING and (await submission_of(client, first)).is_older:
        return then
    return today


def _as_it_was(setup: dict[str, Any], case: Case) -> dict[str, Any]:
    protocol, rule = case.plan.plugins
    options = dict(setup["protocol"]["settings"])
    if protocol.name == "ranking" and "both_ways" not in stated_options(protocol):
        options["both_ways"] = False
    if protocol.name == "ranking":
        options.pop("same", None)
    if protocol.name == "deliberation":
        options.pop("informed", None)
    setup = {**setup, "protocol": {**setup["protocol"], "settings": options}}
    if "rounds" not in case.plan.stated:
        setup["rounds"] = protocol.default_rounds or rule.default_rounds or _ROUNDS
    return setup
