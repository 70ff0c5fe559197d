"""OpenAI's Codex CLI (npm: @openai/codex)."""

from clients.stage import staged


def hello(program):
    with staged(lambda body: "Hello.", lambda body: "Goodbye.") as stage:
        base_url = f'openai_base_url="{stage.url}/v1"'
        ran = stage.run([program, "exec", "-c", base_url, "--skip-git-repo-check", "Hi"], {"CODEX_API_KEY": "dummy"})
        assert ran.returncode == 0, ran.stderr


SCENARIOS = {"hello": hello}
