"""The proxy before a real model. The model is tiny, so the questions are easy and sampling is greedy."""

import openai
import pytest
from pydantic import BaseModel

from consensus import Council, Text
from consensus.adapters.models.openai import OpenAIAgent
from consensus.protocols.tools import Chat
from support.proxy import running_proxy


@pytest.fixture
def client(ollama_url):
    seat = OpenAIAgent("smol360", base_url=ollama_url, temperature=0, max_tokens=120)
    council = Council([seat] * 3, answer=Text(), staged=True, timeout=300)
    with running_proxy(Chat(council)) as url, openai.OpenAI(base_url=url, api_key="none") as client:
        yield client


def test_plain_chat(client):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    reply = client.chat.completions.create(model="any", messages=messages)
    assert "Paris" in reply.choices[0].message.content
    assert reply.consensus["rule"].startswith("approval")
    assert reply.usage.completion_tokens > 0


def test_json_schema(client):
    class Person(BaseModel):
        name: str
        age: int

    messages = [{"role": "user", "content": "Ada is 36 years old. Give her name and age."}]
    reply = client.chat.completions.parse(model="any", messages=messages, response_format=Person)
    assert reply.choices[0].message.parsed == Person(name="Ada", age=36)
    assert reply.consensus["support"] >= 2
