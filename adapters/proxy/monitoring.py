"""`/health` and `/metrics`."""

from starlette.requests import Request
from starlette.responses import Response

from consensus.adapters.proxy import status
from consensus.adapters.proxy.councils import ServedCouncils
from consensus.adapters.proxy.door import Door
from consensus.adapters.proxy.failures import json_reply
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.metrics import METRICS_TYPE, exposition


class MonitoringRoutes:
    def __init__(self, councils: ServedCouncils, door: Door) -> None:
        self._chats = councils.chat_plans
        self._guards = councils.guard_plans
        self._door = door

    async def health(self, request: Request) -> Response:
        """Always 200: a server that a balancer took out would get no requests, and never see its seats recover."""
        report = status.health(self._chats, self._guards)
        try:
            self._door.check(request)
        except Refusal:
            return json_reply({"status": report["status"]})
        return json_reply(report)

    async def metrics(self, request: Request) -> Response:
        self._door.check(request)
        plans = self._chats | {f"{name}:guard": plan for name, plan in self._guards.items()}
        worker = getattr(request.app.state, "worker", None)
        return Response(exposition(plans, self._door.open_decisions, worker), media_type=METRICS_TYPE)
