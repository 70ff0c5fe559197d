import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

from typer.testing import CliRunner

from consensus.cli.main import app


def run(*arguments, input=None):
    """Run the `consensus` command in process. A traceback fails the test."""
    return CliRunner().invoke(app, [str(argument) for argument in arguments], input=input, catch_exceptions=False)


def run_apart(*arguments, cwd, path=()):
    """Run it in a process that knows no test's classes. A fork server spares each one the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "aiohttp", "openai.resources.chat", "consensus.cli.ask"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_run_in, cwd, path, dict(os.environ), arguments).result()


def _run_in(cwd, path, environment, arguments):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = map(str, path)
    result = run(*arguments)
    return SimpleNamespace(exit_code=result.exit_code, stdout=result.stdout, stderr=result.stderr)
