"""Models as seats."""

from consensus.adapters.models.local import LocalAgent
from consensus.adapters.models.model import ModelAgent
from consensus.adapters.models.openai import OpenAIAgent

__all__ = ["LocalAgent", "ModelAgent", "OpenAIAgent"]
