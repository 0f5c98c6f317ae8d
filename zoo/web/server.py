"""Starting and stopping the server."""

import ipaddress
import os
import socket
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError, ZooWarning

if TYPE_CHECKING:
    from zoo.model.model import Model
    from zoo.web.sampling import Sample

LOOPBACK = "127.0.0.1"
_PORTS = range(7860, 7960)
_GRACE_SECONDS = 10  # for the requests in hand, once the server is told to stop


def require_libraries(*, page: bool) -> None:
    needed = ["fastapi", "fastapi_offline", "python_multipart", "uvicorn", *(["gradio"] if page else [])]
    if missing := [name.replace("_", "-") for name in needed if find_spec(name) is None]:
        without = " (or --no-page, for the API without Gradio)" if "gradio" in missing else ""
        raise ZooError(f"Serving needs the `web` extra{without}: pip install {' '.join(missing)}")


def api_key() -> str | None:
    key = os.environ.get("ZOO_API_KEY")
    if key is not None and not key.strip():
        raise ZooError("ZOO_API_KEY is empty. Give it a value, or unset it to serve without a key.")
    return key and key.strip()


def listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in _PORTS if port is None else [port]:
        with suppress(OSError, TypeError, UnicodeError):  # the last two are names that no host can have
            listener = socket.create_server((host.strip("[]"), each), family=family)
            # asyncio sets this only on sockets of its own, and without it a reply waits 40 ms for an ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    place = host if port is None else f"{host}:{port}"
    raise ZooError(f"Cannot listen on {place}. Choose a free --port, and a --host of this machine.")


@contextmanager
def serving(
    models: Mapping[str, "Model"],
    listener: socket.socket,
    *,
    samples: Sequence["Sample"] | None = None,
    key: str | None = None,
    allow_hosts: Sequence[str] = (),
    upload_mb: int = 20,
    decode_mp: int = 25,
    queue: int = 64,
    cache_mb: int = 512,
    prompt: str | None = None,
    min_confidence: float | None = None,
    max_tokens: int | None = None,
    precision: str = "auto",
) -> Iterator[str]:
    """Serves the API, and the page if there are `samples`, until the block ends. Yields the address.

    On loopback, or given `allow_hosts`, it refuses a request for any host but loopback and those.
    """
    from zoo.web.app import build_app
    from zoo.web.batching import Options, Worker
    from zoo.web.decoding import PixelBudget
    from zoo.web.service import Service

    defaults = Options(prompt=prompt, min_confidence=min_confidence, max_tokens=max_tokens, precision=precision)
    for model in models.values():
        model.features.hold_in_memory(cache_mb)
    with listener, warnings.catch_warnings(), ExitStack() as stack:
        # These would put clients' text in the log, and Python remembers each for ever. The replies say the same.
        warnings.filterwarnings("ignore", category=ZooWarning)
        workers = {name: stack.enter_context(Worker(model, defaults, queue)) for name, model in models.items()}
        service = Service(workers, upload_mb, PixelBudget(decode_mp))
        host, port = listener.getsockname()[:2]
        app = build_app(service, key, allow_hosts if allow_hosts or ipaddress.ip_address(host).is_loopback else None)
        if samples is not None:
            from zoo.web.mounting import mounted_page

            stack.enter_context(mounted_page(app, service, samples))
        stack.enter_context(_running(app, listener))
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def _running(app: Any, listener: socket.socket) -> Iterator[None]:
    import uvicorn

    # A WebSocket would pass the middleware unchecked, and nothing here uses one.
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=_GRACE_SECONDS)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="zoo-server", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.02)
            if not thread.is_alive():
                raise ZooError("The server did not start. The lines above say why.")
        yield
    finally:
        server.should_exit = True
        thread.join()
