import gc
import os
import shutil

import pytest

from consensus.report.plots import Plot
from support.server import closed_port_url

# The workers already fill the cores, and the idle threads of torch and numpy spin while they wait for one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Each new HTTP client parses a whole file of certificates, whereas a folder of them is read only on demand.
if "SSL_CERT_DIR" in os.environ:
    os.environ.pop("SSL_CERT_FILE", None)


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def _no_real_endpoint(monkeypatch):
    """A client that is given no base URL must not leave the machine, or find the developer's key."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "AWS_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port_url())
    for name in ("HF_HUB_DISABLE_TELEMETRY", "PYDANTIC_AI_NO_VERSION_CHECK", "OPENAI_AGENTS_DISABLE_TRACING"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", closed_port_url())
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")


@pytest.fixture(autouse=True)
def _sketched_plots(request, monkeypatch):
    """A plot's series are put on its axes. Only a test marked `images` pays for laying it out and encoding it."""

    def sketch(plot, kind):
        from matplotlib.figure import Figure

        if kind == "svg":
            plot._draw(Figure().add_subplot())
        return b"<svg></svg>"

    if request.node.get_closest_marker("images") is None:
        monkeypatch.setattr(Plot, "_image", sketch)


@pytest.fixture
def ollama_url():
    """The base URL of an Ollama that serves `smol360`."""
    url = os.environ.get("CONSENSUS_TEST_OLLAMA")
    if not url:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Ollama is not running; use scripts/ollama.sh make test")
    return url


@pytest.fixture
def temporal_address():
    found = os.environ.get("CONSENSUS_TEST_TEMPORAL")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Temporal is not running; use scripts/temporal.sh")
    return found


@pytest.fixture
def browser_page():
    """A page in real Chromium. An error in its script, or a request that leaves loopback, fails the test."""
    chromium = os.environ.get("CONSENSUS_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install chromium, or set CONSENSUS_TEST_CHROMIUM")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        page, errors, urls = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not errors and all(url.startswith(("http://127.0.0.1:", "file:", "blob:", "data:")) for url in urls)


def pytest_configure(config):
    config.addinivalue_line("markers", "images: render plots in full")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports every framework. The garbage collector would then walk all that, again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
