"""Every kind of seat that calls a model, and one server that speaks both of OpenAI's APIs to them."""

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from consensus.adapters.frameworks import langchain, openai_agents
from consensus.adapters.frameworks import pydantic_ai as pydantic_adapter
from consensus.adapters.models import ModelAgent, OpenAIAgent
from support.server import Response, completion

# A pooled connection would outlive its test, and be closed in another one's loop.
CLIENT = {"api_key": "unused", "max_retries": 0, "default_headers": {"Connection": "close"}}
CAP = 64


def _client(url):
    return AsyncOpenAI(base_url=url, **CLIENT)


def _chat_model(url, name, **settings):
    return ChatOpenAI(model=name, base_url=url, max_tokens=CAP, **CLIENT, **settings)


def _graph(model):
    class State(MessagesState):
        answer: str

    async def node(state):
        return {"answer": (await model.ainvoke(state["messages"])).text}

    return StateGraph(State).add_node(node).add_edge(START, "node").compile()


def _pydantic(kind, url, name):
    model = kind(name, provider=OpenAIProvider(openai_client=_client(url)))
    return pydantic_adapter.as_seat(pydantic_ai.Agent(model, model_settings={"max_tokens": CAP}))


def _agents(model, **options):
    agent = agents.Agent(name="clerk", model=model, model_settings=agents.ModelSettings(max_tokens=CAP))
    return openai_agents.as_seat(agent, **options)


def _agents_by_name(url, name):
    provider = agents.OpenAIProvider(openai_client=_client(url), use_responses=False)
    return _agents(name, run_config=agents.RunConfig(model_provider=provider))


# These can have a schema enforced.
PLAIN_SEATS = {
    "OpenAIAgent": lambda url, name="m": OpenAIAgent(name, base_url=url, max_tokens=CAP),
    "ModelAgent": lambda url, name="m": ModelAgent(f"openai-chat:{name}", base_url=url, max_tokens=CAP),
    "ModelAgent responses": lambda url, name="m": ModelAgent(f"openai:{name}", base_url=url, max_tokens=CAP),
    "pydantic-ai": lambda url, name="m": _pydantic(OpenAIChatModel, url, name),
    "pydantic-ai responses": lambda url, name="m": _pydantic(OpenAIResponsesModel, url, name),
    "LangChain": lambda url, name="m": langchain.as_seat(_chat_model(url, name)),
    "LangChain responses": lambda url, name="m": langchain.as_seat(_chat_model(url, name, use_responses_api=True)),
    "Agents SDK": lambda url, name="m": _agents(agents.OpenAIChatCompletionsModel(name, _client(url))),
    "Agents SDK responses": lambda url, name="m": _agents(agents.OpenAIResponsesModel(name, _client(url))),
    "Agents SDK by name": lambda url, name="m": _agents_by_name(url, name),
}
SEATS = PLAIN_SEATS | {
    "chain": lambda url, name="m": langchain.as_seat(_chat_model(url, name) | StrOutputParser()),
    "graph": lambda url, name="m": langchain.as_seat(_graph(_chat_model(url, name, use_responses_api=True))),
    "create_agent": lambda url, name="m": langchain.as_seat(create_agent(_chat_model(url, name))),
}


def answered(body, text, *, ending="stop", usage=(10, 5)):
    """In the API that `body` is of. `ending` is a chat completion's finish reason."""
    if "messages" in body:
        return completion(text, finish_reason=ending, usage=usage)
    content = [{"type": "output_text", "text": text, "annotations": []}]
    status = "completed" if ending == "stop" else "incomplete"
    details = None if ending == "stop" else {"reason": "max_output_tokens" if ending == "length" else ending}
    used = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
    used |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    said = {"id": "m", "type": "message", "role": "assistant", "status": status, "content": content}
    whole = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": [], "output": [said]}
    return Response(whole | {"status": status, "incomplete_details": details, "usage": used})


def schema_in(body):
    """The schema that the server is to enforce, with its `strict`."""
    return body.get("response_format", {}).get("json_schema") or body.get("text", {}).get("format")


def parts_in(body):
    """Each text of the prompt, and `None` for each image."""
    for message in body.get("messages") or body["input"]:
        content = message.get("content") or message.get("output") or message.get("arguments") or []
        yield from [content] if isinstance(content, str) else (part.get("text") for part in content)
