"""OpenAI's chat-completions API, which needs no translation."""

import json

from consensus.adapters.completion import event_stream
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.translation import Api, Json, Stream, openai_error


class _ChatStream(Stream):
    def ping(self) -> bytes:
        return b": ping\n\n"  # A comment, since this API has no event that says nothing.

    def reply(self, completion: Json) -> bytes:
        options = self.request.get("stream_options") or {}
        return event_stream(completion, include_usage=options.get("include_usage") is True)

    def error(self, refusal: Refusal) -> bytes:
        return f"data: {json.dumps(openai_error(refusal))}\n\n".encode()


CHAT = Api(dict, lambda completion, request: completion, _ChatStream, openai_error, {})
