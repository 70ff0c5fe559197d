"""A server that speaks OpenAI's and Anthropic's APIs, and whose model is a council. See docs/reference/proxy.md."""

from consensus.errors import require_extra

require_extra("serve", "starlette", "uvicorn", "prometheus_client", "zstandard")

from consensus.adapters.proxy.app import create_app  # noqa: E402

__all__ = ["create_app"]
