"""What submitters and workers share: the connection, the queue's name, and reading a submission back."""

from collections.abc import Mapping
from typing import Any

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHandle
from temporalio.common import RawValue
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from consensus.adapters.temporal.messages import Submission, unpack
from consensus.driver.plan import Plan
from consensus.fingerprint import json_digest
from consensus.plugins.records import record


async def connect(address: str) -> Client:
    """The namespace, TLS and API key come from Temporal's own TEMPORAL_* variables and profile."""
    config = ClientConfig.load_client_connect_config()
    config["target_host"] = address
    try:
        return await Client.connect(**config)
    except (RuntimeError, ValueError) as error:
        raise ConnectionError(
            f"Temporal cannot be reached at {address}. Check the address, and that its server runs. "
            f"({str(error)[:200]})"
        ) from None


def digest(data: object) -> str:
    return json_digest(data, 12)


def name_of(setup: Mapping[str, Any], id: str) -> str:
    """A workflow's id is this, and its generation."""
    return f"consensus/{digest(setup)}/{id}"


def queue_of(plan: Plan) -> str:
    """Named after what a worker supplies, so that none is handed a call that it would read differently."""
    reader, protocol = plan.reader, plan.protocol
    answer = reader and [reader.describe(), "a function" if callable(reader.agree_on) else reader.agree_on]
    return "consensus-" + digest([list(plan.agents), answer, *record(protocol).values()])


async def submission_of(client: Client, handle: WorkflowHandle[object, object]) -> Submission:
    first = await anext(handle.fetch_history_events(page_size=1))
    payloads = first.workflow_execution_started_event_attributes.input.payloads
    (given,) = await client.data_converter.decode(payloads, [RawValue])
    return unpack(Submission, given)


async def status_of(handle: WorkflowHandle[Any, Any]) -> WorkflowExecutionStatus | None:
    """`None` if there is no such workflow."""
    try:
        return (await handle.describe()).status
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
