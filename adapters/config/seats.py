"""A seat in a config file, and the agent that it describes."""

import os
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from consensus.adapters.config.notes import seat_note
from consensus.adapters.models.local import DEFAULT_MODEL, LocalAgent
from consensus.adapters.models.model import ModelAgent
from consensus.adapters.models.openai import OpenAIAgent
from consensus.adapters.models.routes import check_sharing, names_a_provider
from consensus.adapters.models.served import ServedAgent
from consensus.agent import Agent
from consensus.council.roster import MAX_SEATS
from consensus.driver.notes import attach_note, with_ceiling
from consensus.fingerprint import SeatFingerprint, stated_by
from consensus.stored_setup import SeatNote

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


_LOCAL_KEYS = {"model", "system", "temperature", "max_tokens"}
# As in OPENAI_BASE_URL and AZURE_OPENAI_ENDPOINT. The group is what the name of the key's variable begins with.
_ADDRESS_VARIABLE = re.compile(r"(\w+?)_(?:BASE_URL|API_BASE|ENDPOINT|URL|HOST)\w*")


class SeatConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    model: str | None = None
    provider: Annotated[str | None, AnyCase] = None
    local: bool = False
    count: int = Field(1, ge=1, le=MAX_SEATS)
    base_url: str | None = None
    api_key_env: str | None = None
    system: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    cached_price: float | None = None
    concurrency: int | None = None
    structured: Annotated[Literal["json_schema", "json_object", "off"] | None, AnyCase] = None
    send_seed: bool | None = None
    token_field: Annotated[Literal["max_tokens", "max_completion_tokens"] | None, AnyCase] = None
    extra_body: dict[str, Any] | None = None
    extra_headers: dict[str, str] | None = None
    header_env: dict[str, str] | None = None
    extra_query: dict[str, str] | None = None
    settings: dict[str, Any] | None = None
    fill_in: list[str] = []  # The keys that it cannot run without, and that a report could not know.

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if unknown := [key for key in self.fill_in if key not in type(self).model_fields]:
            raise ValueError(f"fill_in names {unknown[0]!r:.40}, which is no setting of a seat")
        if not self.local and self.model is None and "model" not in self.fill_in:
            raise ValueError("name the model that the server runs")
        if self.local and (extra := [key for key in self._keywords() if key not in _LOCAL_KEYS]):
            raise ValueError(f"{extra[0]} applies to a server, not to the embedded model. Name a model and its URL")
        return self

    def _keywords(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "local", "count", "fill_in"}, exclude_none=True)

    def label(self) -> str:
        return self.name or (self.model or DEFAULT_MODEL).rstrip("/").rpartition("/")[2]

    def secret_variables(self) -> list[str]:
        return list(filter(None, [self.api_key_env, *(self.header_env or {}).values()]))

    def lacking(self) -> list[str]:
        """What is still to be filled in."""
        return [key for key in self.fill_in if getattr(self, key) is None]

    def agent(self) -> Agent:
        if lacking := self.lacking():
            raise ValueError(
                f"The seat {self.label()} lacks its {' and '.join(lacking)}. Fill that in, in the config file, "
                "or give the seat's agent in Python: load_council(path, agents={NAME: agent})."
            )
        agent = self._built(self._keywords())
        attach_note(agent, self._note(agent))
        return agent

    def described(self) -> tuple[SeatNote, SeatFingerprint]:
        """As a journal would have it. It needs no key. What only its agent can say is left out if none can be built."""
        keywords = {key: value for key, value in self._keywords().items() if key not in ("api_key_env", "header_env")}
        if self.model is None and not self.local:
            return self._note(), {}
        try:
            agent = self._built(keywords)
        except (ValueError, ImportError):
            return self._note(), {}
        return with_ceiling(self._note(agent), agent), stated_by(agent)

    def _note(self, agent: Agent | None = None) -> SeatNote:
        settings = self._keywords()
        if self.local:
            settings["local"] = True
        if self.base_url is None and isinstance(agent, ServedAgent):
            settings |= self._chosen_by_the_environment(agent)
        return seat_note(settings, self.lacking())

    def _chosen_by_the_environment(self, agent: ServedAgent) -> dict[str, Any]:
        """The settings with which it reaches the same server where the variable that named it is not set."""
        prefixes = _prefixes_of_variables_naming(agent.route.server)
        if not prefixes:
            return {}
        settings: dict[str, Any] = {"base_url": agent.base_url}
        provider = self.provider or "openai"
        if isinstance(agent, ModelAgent) and not self.provider:
            # With a base URL, "provider:name" would go whole to a plain server.
            provider, _, settings["model"] = str(self.model).partition(":")
            settings["provider"] = provider
        # A seat with a base URL gets no key that it does not name.
        family = re.split("[-/]", provider)[0].upper()
        keys = [f"{prefix}_API_KEY" for prefix in prefixes if prefix in (family, f"{family}_OPENAI")]
        if self.api_key_env is None and keys and os.environ.get(keys[0]):
            settings["api_key_env"] = keys[0]
        return settings

    def _built(self, keywords: dict[str, Any]) -> Agent:
        if self.local:
            return LocalAgent(**keywords)
        if variable := keywords.pop("api_key_env", None):
            keywords["api_key"] = secret_from(variable)
        if variables := keywords.pop("header_env", None):
            secrets = {name: secret_from(variable) for name, variable in variables.items()}
            keywords["extra_headers"] = keywords.get("extra_headers", {}) | secrets
        if provider := keywords.pop("provider", None):
            keywords["model"] = f"{provider}:{self.model}"
        if not provider and not names_a_provider(keywords["model"], self.base_url):
            if self.settings is not None:
                raise ValueError(f"settings need a provider. Give {self.label()} one, or use extra_body.")
            return OpenAIAgent(**keywords)
        if "token_field" in keywords or "extra_query" in keywords:
            raise ValueError(f"token_field and extra_query are for a plain server. Leave them out of {self.label()}.")
        if passed := {name: keywords.pop(name) for name in ("extra_body", "extra_headers") if name in keywords}:
            keywords["settings"] = keywords.get("settings", {}) | passed
        return ModelAgent(**keywords)


def _prefixes_of_variables_naming(server: str) -> list[str]:
    prefixes = []
    for name, value in os.environ.items():
        match = _ADDRESS_VARIABLE.fullmatch(name)
        if match and server and server in value.lower():
            prefixes.append(match[1])
    return prefixes


def agents_of(seats: Sequence[SeatConfig]) -> list[Agent]:
    """One for each seat. They are built together, so that no key goes to two providers."""
    agents = [seat.agent() for seat in seats]
    check_sharing(
        (variable, agent.route)
        for seat, agent in zip(seats, agents, strict=True)
        if isinstance(agent, ServedAgent)
        for variable in seat.secret_variables()
    )
    return agents


def secret_from(variable: str) -> str:
    if secret := os.environ.get(variable):
        return secret
    # What does not look like a variable's name may be the key itself.
    named = f"{variable} is not set" if re.fullmatch(r"[A-Z][A-Z0-9_]{0,60}", variable) else "that is named is not set"
    raise ValueError(f"The environment variable {named}. Export the key in it, and give only the variable's name.")
