"""No request here leaves the process: the hosted model's client has a transport of its own."""

import genai_prices
import httpx2
import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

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


def hosted_openai(served_as, **settings):
    body = completion("refund", usage=(1000, 100)).body | ({"service_tier": served_as} if served_as else {})
    client = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=body)))
    provider = OpenAIProvider(api_key="none", base_url=OPENAI, http_client=client)
    return ModelAgent(OpenAIChatModel("gpt-4o", provider=provider), settings=settings)


def listed(model, provider, sent, written, **context):
    usage = genai_prices.Usage(input_tokens=sent, output_tokens=written)
    return float(genai_prices.calc_price(usage, model, provider_id=provider, price_context=context).total_price)


@pytest.mark.parametrize(
    ("asked", "served_as", "charged_as"),
    [("priority", "priority", "priority"), ("priority", None, "priority"), ("priority", "default", "default")],
)
def test_a_call_is_charged_at_the_tier_that_served_it(asked, served_as, charged_as):
    seat = hosted_openai(served_as, service_tier=asked)
    dollars = council(seat).decide_sync("?").usage.dollars
    assert dollars == pytest.approx(listed("gpt-4o", "openai", 1000, 100, service_tier=charged_as))
    assert seat.ceiling(1000).dollars == pytest.approx(listed("gpt-4o", "openai", 1000, 2048, service_tier=asked))
    assert seat.ceiling(1000).dollars > 1.5 * listed("gpt-4o", "openai", 1000, 2048)


def test_a_tier_that_the_account_chose_raises_the_ceiling_once_it_is_seen():
    seat = hosted_openai("priority")
    dollars = council(seat).decide_sync("?").usage.dollars
    assert dollars == pytest.approx(listed("gpt-4o", "openai", 1000, 100, service_tier="priority"))
    assert seat.ceiling(1000).dollars == pytest.approx(listed("gpt-4o", "openai", 1000, 2048, service_tier="priority"))


def test_a_ceiling_follows_the_seats_settings():
    def ceiling(model, tier):
        return OpenAIAgent(model, base_url=OPENAI, extra_body={"service_tier": tier}).ceiling(1000).dollars

    assert ceiling("gpt-4o", "fast") == pytest.approx(listed("gpt-4o", "openai", 1000, 2048, service_tier="fast"))
    assert (
        ceiling("gpt-4o", "flex") == ceiling("gpt-4o", "auto") == pytest.approx(listed("gpt-4o", "openai", 1000, 2048))
    )
    assert ceiling("gpt-4o", "unheard-of") is None
    unlisted = council(hosted_openai(None, service_tier="unheard-of")).decide_sync("?")
    assert unlisted.usage.dollars == pytest.approx(listed("gpt-4o", "openai", 1000, 100))


def test_anthropics_fast_mode_and_long_cache_cost_more():
    def prices(**settings):
        return listed_prices("claude-opus-4-8", "https://api.anthropic.com", settings)

    fast = listed("claude-opus-4-8", "anthropic", 1000, 100, speed="fast")
    assert prices(anthropic_speed="fast").dollars(Tokens(1000, 100)) == pytest.approx(fast)
    assert fast > 1.5 * prices().dollars(Tokens(1000, 100))
    stored = Tokens(1000, stored=1000, stored_for_an_hour=1000)
    assert prices(cache="1h").most_dollars(1000, 0) == pytest.approx(prices().dollars(stored))
    assert prices().dollars(stored) == pytest.approx(2 * listed("claude-opus-4-8", "anthropic", 1000, 0))
