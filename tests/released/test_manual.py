"""The examples of each released manual. Each page is a program of its own, as it was for its reader."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from released.councils import fitting
from support.server import ModelServer

PAGES = sorted(Path(__file__).parent.glob("*/manual/*.txt"))
RUN = """
import ast, asyncio, inspect, json, sys
for block in json.load(sys.stdin):
    result = eval(compile(block, "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT))
    if inspect.iscoroutine(result):
        asyncio.run(result)
"""


def respond(body):
    return json.dumps(fitting(body.get("response_format", {}).get("json_schema", {}).get("schema", {}), None))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parts[-3]}/{page.stem}")
def test_examples_run(page, tmp_path):
    with ModelServer(respond) as server:
        text = re.sub(r"https?://[^\s\"']+/v1\b", server.url, page.read_text())
        keys = dict.fromkeys(re.findall(r'api_key_env = "(\w+)"', text), "example")
        for name, content in re.findall(r"^```toml\n# (\S+)\n(.*?)^```$", text, re.S | re.M):
            (tmp_path / name).write_text(content)
        ran = subprocess.run(
            [sys.executable, "-c", RUN],
            input=json.dumps(re.findall(r"^```python\n(.*?)^```$", text, re.S | re.M)),
            env={**os.environ, **keys, "OPENAI_BASE_URL": server.url},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stderr
