"""The page's layout, and what each control does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from zoo.data.examples import MAX_CHARACTERS
from zoo.errors import ZooError
from zoo.model.model import Model
from zoo.parts.photo import Photo
from zoo.web.sampling import Sample
from zoo.web.turns import ask_all, notice

MOST_TURNS = 10
_TITLE = '<div class="zoo-title"><h1>vqa-zoo</h1><p>Ask about a photo, and see where each model looked.</p></div>'


def build_page(models: Mapping[str, Model], samples: Sequence[Sample], scratch: Path) -> Any:
    def ask(path: str | None, question: str, turns: list[str]) -> tuple[str, list[str]]:
        try:
            if path is None:
                raise ZooError("Upload a photo or pick a sample first.")
            if not (question or "").strip():
                raise ZooError("Type a question first.")
            turns = [ask_all(models, Photo(path), question), *turns][:MOST_TURNS]
        except ZooError as error:
            return notice(str(error)) + "".join(turns), turns
        return "".join(turns), turns

    def explain_failure(turns: list[str]) -> str:
        # Gradio opens the upload before `ask` can, and stops there if it is no image.
        return notice("That failed. Is the file a JPEG, PNG or WebP photo? The server's log has more.") + "".join(turns)

    def pick(event: gr.SelectData) -> tuple[str, str]:
        place = range(len(samples))[event.index]
        return str(samples[place].copy_into(scratch / "samples" / str(place))), samples[place].question

    with gr.Blocks(title="vqa-zoo", analytics_enabled=False) as page:
        turns = gr.State([])
        gr.HTML(_TITLE, padding=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=300):
                # The file as it came: the zoo, not Gradio, turns it upright and into eight bits.
                photo = gr.Image(
                    label="Photo",
                    type="filepath",
                    image_mode=None,
                    sources=["upload"],
                    buttons=[],
                    height=260,
                    elem_id="photo",
                )
                question = gr.Textbox(
                    label="Question", placeholder="What is in the picture?", max_lines=1, max_length=MAX_CHARACTERS
                )
                button = gr.Button("Ask", variant="primary")
                gallery = gr.Gallery(
                    [sample.thumbnail for sample in samples],
                    label="Samples",
                    show_label=False,
                    columns=4,
                    object_fit="cover",
                    allow_preview=False,
                    interactive=False,
                    buttons=[],
                    elem_id="samples",
                )
            with gr.Column(scale=3):
                shown = gr.HTML(
                    notice("Upload a photo or pick a sample, then ask.", problem=False), elem_id="turns", padding=False
                )
        gallery.select(pick, outputs=[photo, question], show_progress="hidden")
        # One at a time, for all visitors together: they share the models.
        asking = gr.on(
            [button.click, question.submit], ask, [photo, question, turns], [shown, turns], concurrency_limit=1
        )
        asking.failure(explain_failure, turns, shown)
    return page
