"""Which seats are one model."""

from pydantic_ai.models.fallback import FallbackModel

from consensus.adapters.models import LocalAgent, ModelAgent, OpenAIAgent

HERE, THERE = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def test_one_name_is_one_model_on_any_server_and_through_any_seat():
    seats = [
        OpenAIAgent("qwen3-8b", base_url=HERE, system="Be strict.", temperature=0),
        OpenAIAgent("Qwen/Qwen3-8B", base_url=THERE),
        OpenAIAgent("qwen3-8b:latest", base_url=THERE),
        OpenAIAgent("C:\\Users\\ada\\Qwen3-8B", base_url=THERE),
        ModelAgent("anthropic:qwen3-8b", base_url=HERE),
        LocalAgent("/home/ada/Qwen3-8B/"),
    ]
    assert {seat.model_id for seat in seats} == {"qwen3-8b"}
    assert [OpenAIAgent(name).model_id for name in ("qwen3:8b", "qwen3:4b")] == ["qwen3:8b", "qwen3:4b"]


def test_a_placeholder_is_one_model_only_in_one_place():
    for name in ("default", "local-model", "model.gguf"):
        here, again, there = (OpenAIAgent(name, base_url=url).model_id for url in (HERE, HERE + "/", THERE))
        assert here == again != there and "127" not in here
    assert LocalAgent("/runs/a/checkpoint-500").model_id != LocalAgent("/runs/b/checkpoint-500").model_id


def test_a_url_given_as_the_name_is_not_kept():
    assert OpenAIAgent("https://ada:secret@example.com/v1/secret").model_id.startswith("model@")


def test_a_seat_that_chooses_among_models_has_none():
    one, other = (ModelAgent(f"openai:{name}", base_url=HERE)._source.sample for name in ("qwen3", "mistral"))
    assert OpenAIAgent("openrouter/auto").model_id is None
    assert ModelAgent(FallbackModel(one, other)).model_id is None
    assert ModelAgent(FallbackModel(one, one)).model_id == "qwen3"
