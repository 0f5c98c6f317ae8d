"""`zoo serve`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import Columns, Device, Encoding, Images

app = typer.Typer()
LOOPBACK = "127.0.0.1"


@app.command()
def serve(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Saved models, runs, hub ids or trained recipes.")],
    data: Annotated[Path | None, Option(metavar="FILE", help="Offer this file's first photos as samples.")] = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the page to your network, with no password.")] = LOOPBACK,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, the first free one from 7860.")] = None,
    upload_mb: Annotated[int, Option(min=1, metavar="N", help="The largest upload, in megabytes.")] = 20,
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    device: Device = "auto",
) -> None:
    """Ask models side by side, on a web page."""
    from zoo.web.server import require_gradio, serving

    require_gradio()
    from zoo.model.loading import load_or_build
    from zoo.progress import say
    from zoo.web.sampling import pick_samples

    samples = pick_samples(zoo.read(data, images=images, columns=columns, encoding=encoding) if data else None)
    loaded = {source: load_or_build(source, device=device) for source in dict.fromkeys(models)}
    if host not in (LOOPBACK, "localhost"):
        say(f"warning: anyone who can reach {host} can use the models and see the samples.")
    with suppress(KeyboardInterrupt), serving(loaded, samples, host=host, port=port, upload_mb=upload_mb) as address:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the uploads would stay on disk
        say(f"The page is at {address} until you press Ctrl+C.")
        while True:
            time.sleep(1)
