"""No request here leaves the process: the hosted model's client has a transport of its own."""

import httpx2
import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from consensus.adapters.config.file import parse_config
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.adapters.models.prices import Tokens, listed_prices
from support.seats import council
from support.server import ModelServer, completion

OPENAI = "https://api.openai.com/v1"


def test_only_a_known_model_at_a_known_address_has_a_price():
    assert OpenAIAgent("gpt-4o-mini", base_url=OPENAI).ceiling(10**6).dollars == pytest.approx(0.15 + 2048 * 0.6e-6)
    assert OpenAIAgent("gpt-4o-mini", base_url=OPENAI, input_price=0, output_price=0).ceiling(1).dollars == 0
    for model, url in (("gpt-4o-mini", "http://127.0.0.1:1/v1"), ("gpt-4o-mini", "https://llm.example"), ("x", OPENAI)):
        assert OpenAIAgent(model, base_url=url).ceiling(1).dollars is None


def test_a_budget_in_dollars_needs_no_price_for_a_known_model():
    def built(model):
        data = {"seats": [{"model": model, "base_url": OPENAI}], "answer": "bool", "budget": {"dollars": 1}}
        return parse_config(data, "test").council()

    assert built("gpt-4o-mini").seats == ("gpt-4o-mini",)
    with pytest.raises(ValueError, match="needs the prices of unheard-of"):
        built("unheard-of")


def test_a_ceiling_covers_the_dearest_tier():
    prices = listed_prices("claude-sonnet-4-5", "https://api.anthropic.com")
    short, long = Tokens(3000, 10), Tokens(300_000, 1000, stored=300_000)
    assert prices.most_dollars(300_000, 1000) == pytest.approx(prices.dollars(long))
    assert prices.dollars(long) > 150 * prices.dollars(short)


def test_thinking_is_counted_and_cached_input_is_cheaper():
    response = completion("refund", usage=(400, 44))
    response.body["usage"] |= {"total_tokens": 1016, "prompt_tokens_details": {"cached_tokens": 300}}
    with ModelServer(lambda body: response) as server:
        seat = OpenAIAgent("m", base_url=server.url, input_price=10, output_price=100, cached_price=1)
        outcome = council(seat).decide_sync("?")
    usage = outcome.usage
    assert outcome.value == "refund"
    assert (usage.tokens, usage.dollars) == (1016, pytest.approx((100 * 10 + 300 * 1 + 616 * 100) / 1e6))


def test_a_hosted_model_is_charged_by_its_listed_prices():
    used = {
        "input_tokens": 100,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 200,
        "output_tokens": 10,
    }
    reply = {"id": "1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6", "usage": used}
    reply |= {"content": [{"type": "text", "text": "refund"}], "stop_reason": "end_turn"}
    client = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))
    provider = AnthropicProvider(api_key="none", base_url="https://api.anthropic.com", http_client=client)
    outcome = council(ModelAgent(AnthropicModel("claude-sonnet-4-6", provider=provider))).decide_sync("?")
    usage = outcome.usage
    assert outcome.value == "refund"
    assert (usage.tokens, usage.dollars) == (1310, pytest.approx((100 * 3 + 1000 * 0.3 + 200 * 3.75 + 10 * 15) / 1e6))
