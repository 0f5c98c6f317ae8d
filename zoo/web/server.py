"""Starting and stopping the page, with what it may serve and send kept narrow."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.errors import ZooError

if TYPE_CHECKING:
    from zoo.model.model import Model
    from zoo.web.sampling import Sample

_MOST_VISITORS = 100  # whose earlier answers are remembered


def require_gradio() -> None:
    if find_spec("gradio") is None:
        raise ZooError("The page needs Gradio. Install the `web` extra: pip install 'vqa-zoo[web]'")


@contextmanager
def serving(
    models: Mapping[str, "Model"], samples: Sequence["Sample"], *, host: str, port: int | None, upload_mb: int
) -> Iterator[str]:
    """Yields the page's address. Uploads are deleted when the block ends."""
    with tempfile.TemporaryDirectory(prefix="zoo-serve-") as scratch:
        # Gradio serves whatever is in its folder, which by default all of a machine's Gradio apps share.
        os.environ.update(
            GRADIO_TEMP_DIR=scratch,
            GRADIO_ALLOWED_PATHS="",
            GRADIO_ANALYTICS_ENABLED="False",
            GRADIO_RUN_HISTORY="False",
        )
        import gradio as gr

        from zoo.web.page import build_page

        page = build_page(models, samples, Path(scratch))
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                max_file_size=upload_mb * 2**20,
                state_session_capacity=_MOST_VISITORS,
                # Fonts that the browser has, so that it fetches none.
                theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                css_paths=Path(__file__).parent / "page.css",
                footer_links=[],
                enable_monitoring=False,
                mcp_server=False,
                ssr_mode=False,
                prevent_thread_lock=True,
                quiet=True,
            )
        except OSError as error:
            place = host if port is None else f"{host}:{port}"
            raise ZooError(f"Cannot listen on {place}. Choose a free --port, and a --host of this machine.") from error
        try:
            yield address
        finally:
            page.close(verbose=False)
