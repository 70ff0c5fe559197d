"""Which key goes to which server. Seats with a real provider's address are only built, and never asked."""

import logging
import os

import pytest

from consensus.adapters.config.file import parse_config
from consensus.adapters.models import ModelAgent, OpenAIAgent, routes
from consensus.adapters.models.http_client import is_this_machine
from support.cli import run
from support.seats import council
from support.server import ModelServer, Response, closed_port_url, error

KEY = "an-unusual-looking-key"
CLAUDE, GEMINI, NOVA = "anthropic:claude-sonnet-4-6", "google:gemini-3-pro-preview", "bedrock:amazon.nova-pro-v1:0"
HERE, THERE = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {"DEFAULT_REGION": "us-east-1", "ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", closed_port_url())
    monkeypatch.setenv("MY_KEY", KEY)


def seated(*seats):
    return list(parse_config({"seats": list(seats)}, "test").agents().values())


def fault_of(seat):
    (fault,) = council(seat, retries=0).decide_sync("?").faults
    return fault


def test_one_flag_does_not_send_a_key_to_two_providers(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with ModelServer(lambda body: error(401, "no")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        result = run("ask", "?", "--yes-no", "--model", CLAUDE, "--model", GEMINI, "--api-key-env", "MY_KEY")
    assert (result.exit_code, server.bodies) == (2, [])
    assert "A key goes to one provider" in " ".join(result.stderr.split()) and KEY not in result.stderr


@pytest.mark.parametrize(
    ("one", "other", "is_allowed"),
    [
        ({"model": "gpt-4o"}, {"model": CLAUDE}, False),
        ({"model": "gpt-4o"}, {"model": "llama3.2", "base_url": HERE}, False),
        ({"model": "m", "base_url": HERE}, {"model": "m", "provider": "anthropic", "base_url": THERE}, False),
        ({"model": "m", "base_url": HERE}, {"model": "m", "base_url": "https://api.groq.com/openai/v1"}, False),
        ({"model": "m", "base_url": routes.OPENAI_URL}, {"model": "m", "base_url": HERE}, False),
        ({"model": "gpt-4o"}, {"model": "openai-chat:gpt-4o"}, True),
        ({"model": "m", "base_url": HERE}, {"model": "m", "base_url": THERE}, True),
        ({"model": "m", "base_url": HERE}, {"model": "m", "provider": "anthropic", "base_url": HERE}, True),
    ],
)
def test_seats_share_a_variable_only_within_one_provider_or_gateway(one, other, is_allowed, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    seats = one | {"api_key_env": "MY_KEY"}, other | {"header_env": {"api-key": "MY_KEY"}}
    if is_allowed:
        assert len(seated(*seats)) == 2
        return
    with pytest.raises(ValueError, match="MY_KEY would go both to"):
        seated(*seats)


def test_the_key_that_goes_with_an_exported_url_may_be_named(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://openrouter.ai/api/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert seated({"model": "m", "api_key_env": "OPENAI_API_KEY"})[0]._key == KEY


def test_one_providers_own_key_does_not_go_to_another_by_default(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    for kind, name in ((OpenAIAgent, "claude-sonnet-4-6"), (ModelAgent, "deepseek:deepseek-chat")):
        with pytest.raises(ValueError, match="ANTHROPIC_API_KEY would go to api"):
            kind(name, api_key=KEY)
    assert OpenAIAgent("claude-sonnet-4-6", api_key=KEY, base_url=HERE).base_url == HERE


@pytest.mark.parametrize("has_pydantic_ai", [True, False])
def test_a_providers_name_beside_an_exported_url_is_ambiguous(has_pydantic_ai, monkeypatch):
    if not has_pydantic_ai:
        monkeypatch.setattr(routes, "find_spec", lambda name: None)
    for name in (CLAUDE, CLAUDE.title(), NOVA, "mistral:mistral-large-latest"):
        with pytest.raises(ValueError, match=r"ambiguous.*unset OPENAI_BASE_URL.*--base-url"):
            seated({"model": name})
        assert seated({"model": name, "base_url": HERE})[0].model == name
    for name in ("llama3.2:1b", "mistral:7b", "mistral:latest", "mistral:7b-instruct-q4_0", "phi3:mini", "a/b:free"):
        assert [(seat.model, seat.base_url) for seat in seated({"model": name})] == [
            (name, os.environ["OPENAI_BASE_URL"])
        ]


@pytest.mark.parametrize("name", ["llama3:8b", "antropic:claude-sonnet-4-6", "litellm:m"])
def test_openai_is_no_default_for_what_cannot_be_its_model(name, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(ValueError, match="its base URL"):
        seated({"model": name, "api_key_env": "MY_KEY"})


def test_which_addresses_are_this_machine():
    near = ["127.0.0.1", "127.8.9.1", "127.1", "LocalHost.", "a.localhost", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
    far = ["128.0.0.1", "localhost.example", "127.0.0.1.example", "notlocalhost", "[::2]", ""]
    assert [host for host in near + far if is_this_machine(f"http://{host}:1/v1")] == near


@pytest.mark.anyio
@pytest.mark.parametrize(("variable", "host"), [("HTTP_PROXY", "127.0.0.1"), ("all_proxy", "localhost")])
async def test_loopback_is_never_proxied(variable, host, monkeypatch):
    with ModelServer(lambda body: "refund") as proxy, ModelServer(lambda body: "deny") as server:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        outcome = await council(OpenAIAgent("m", base_url=server.url.replace("127.0.0.1", host))).decide("?")
    assert (outcome.value, proxy.bodies) == ("deny", [])


def test_another_host_is_still_proxied(monkeypatch):
    monkeypatch.setattr("consensus.adapters.models.http_client.is_this_machine", lambda url: False)
    with ModelServer(lambda body: "refund") as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        assert council(OpenAIAgent("m", base_url=closed_port_url())).decide_sync("?").value == "refund"


@pytest.mark.parametrize("name", [CLAUDE, GEMINI, NOVA, "openai:m", "deepseek:m"])
def test_a_providers_client_neither_proxies_loopback_nor_follows_a_redirect(name, monkeypatch):
    with ModelServer(lambda body: error(401, "no")) as other:
        moved = Response({}, 307, {"Location": other.url})
        with ModelServer(lambda body: moved) as server:
            monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            url = None if name == CLAUDE else server.url
            fault_of(ModelAgent(name, base_url=url, api_key=None if name == NOVA else KEY))
    assert (len(server.bodies), other.bodies) == (1, [])


def test_a_client_that_cannot_go_direct_is_refused(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", HERE)
    with pytest.raises(ValueError, match="NO_PROXY"):
        ModelAgent("huggingface:a/b", base_url=THERE, api_key=KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert ModelAgent("huggingface:a/b", base_url=THERE, api_key=KEY).base_url == THERE


def test_a_redirect_is_followed_only_within_the_server():
    with ModelServer(lambda body: "refund") as other:
        replies = [Response({}, 307, {"Location": f"{other.url}?key={KEY}"}), Response({}, 307, {"Location": "/v2"})]
        with ModelServer(lambda body: replies.pop()) as server:
            fault = fault_of(OpenAIAgent("m", base_url=server.url, extra_headers={"api-key": KEY}))
    assert (fault.kind, server.paths[1], other.bodies) == ("not_found", "/v2", [])
    assert f"redirects to {other.url.removesuffix('/v1')}." in fault.detail


def test_bedrocks_token_in_the_environment_is_not_for_another_server(monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    client = ModelAgent(NOVA, base_url="https://127.0.0.1:1")._source.inner.client
    assert client._request_signer._auth_token.token == "unused"


def test_a_key_in_a_query_is_sent_and_not_logged(caplog):
    with ModelServer(lambda body: "deny") as server, caplog.at_level(logging.INFO):
        assert council(OpenAIAgent("m", base_url=server.url, extra_query={"key": KEY})).decide_sync("?").value == "deny"
    assert KEY in server.paths[0] and server.url in caplog.text and KEY not in caplog.text


def test_no_message_shows_a_key_from_a_url_or_a_header(monkeypatch):
    with pytest.raises(ValueError, match="no web address") as refusal:
        OpenAIAgent("m", base_url=f"me:{KEY}@127.0.0.1/v1")
    with ModelServer(lambda body: error(401, f"{KEY}-2 is wrong")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("//", f"//me:{KEY}@"))
        seat = ModelAgent(CLAUDE, api_key="none", settings={"extra_headers": {"x-token": f"{KEY}-2"}})
        fault = fault_of(seat)
    assert fault.kind == "auth" and KEY not in f"{refusal.value} {fault.detail} {seat!r}"
