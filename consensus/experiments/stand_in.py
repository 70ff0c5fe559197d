"""The base of a seat that passes its requests on to an agent."""

from consensus.agent import Agent


class StandIn:
    """It is priced, prepared and fingerprinted as its agent is."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.ceiling = getattr(agent, "ceiling", None)
        self.prepare = getattr(agent, "prepare", None)
        self.model_id = getattr(agent, "model_id", None)
        self.fingerprint = getattr(agent, "fingerprint", None)
