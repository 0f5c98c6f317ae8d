"""`zoo serve`."""

import ipaddress
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import Device, MaxTokens, Precision, Read, reads_data
from zoo.progress import say
from zoo.web.server import LOOPBACK, api_key, listen, require_libraries, serving

app = typer.Typer()


@app.command()
@reads_data
def serve(
    read: Read,
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Saved models, runs, hub ids or trained recipes.")],
    data: Annotated[Path | None, Option(metavar="FILE", help="Offer this file's first photos as samples.")] = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the server to your network; set ZOO_API_KEY.")] = LOOPBACK,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, the first free one from 7860.")] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Answer to this name beside localhost, as behind a proxy.")
    ] = None,
    no_page: Annotated[bool, Option("--no-page", help="Serve the API alone, which needs no Gradio.")] = False,
    prompt: Annotated[str | None, Option(metavar="TEXT", help='Such as "{question} Answer briefly."')] = None,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="Abstain below this, unless a request sets its own.")
    ] = None,
    max_tokens: MaxTokens = None,
    precision: Precision = "auto",
    upload_mb: Annotated[int, Option(min=1, metavar="N", help="The most megabytes of photos in a request.")] = 20,
    decode_mp: Annotated[int, Option(min=1, metavar="N", help="Megapixels that are decoded at once; more wait.")] = 25,
    queue: Annotated[int, Option(min=1, metavar="N", help="Requests that may wait for a model; more get 429.")] = 64,
    cache_mb: Annotated[int, Option(min=1, metavar="N", help="Each model's memory for photos' features.")] = 512,
    device: Device = "auto",
) -> None:
    """Serve models on a web page and through an HTTP API. ZOO_API_KEY, if it is set, guards both.

    /docs describes the API. The page keeps the last ten questions of its last 100 browsers in memory, by a cookie. Its
    file picker takes only what a browser calls an image, so send DICOM files to the API.
    """
    require_libraries(page=not no_page)
    if data and no_page:
        raise zoo.ZooError("--data gives the page its samples, so it has no use with --no-page.")
    key = api_key()
    with listen(host, port) as listener:
        from zoo.inputs.prompts import check_prompt
        from zoo.model.loading import load_or_build
        from zoo.web.sampling import pick_samples

        if prompt is not None:
            check_prompt(prompt)
        [rows] = read(data)
        samples = None if no_page else pick_samples(rows)
        loaded = {source: load_or_build(source, device=device) for source in dict.fromkeys(models)}
        for source, model in loaded.items():
            if not model.trained:
                say(f"warning: {source} is untrained, so its answers mean nothing.")
        if not key and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            say(f"warning: anyone who can reach {host} can use the models and see the samples. Set ZOO_API_KEY.")
        with (
            suppress(KeyboardInterrupt),
            _stop_signals() as received,
            serving(
                loaded,
                listener,
                samples=samples,
                key=key,
                allow_hosts=allow_host or (),
                upload_mb=upload_mb,
                decode_mp=decode_mp,
                queue=queue,
                cache_mb=cache_mb,
                prompt=prompt,
                min_confidence=min_confidence,
                max_tokens=max_tokens,
                precision=precision,
            ) as address,
        ):
            if not no_page:
                say(f"The page is at {address} until you press Ctrl+C.")
            say(f"The API is at {address}v1 and its reference at {address}docs")
            while not received:
                time.sleep(0.2)


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Notes a kill or a closed terminal, which would otherwise leave the uploads on disk. `nohup` still works."""
    received: list[int] = []
    fatal = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
    fatal = [each for each in fatal if signal.getsignal(each) == signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, lambda number, frame: received.append(number))
    try:
        yield received
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
