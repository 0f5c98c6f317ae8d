"""The page's layout, and what each control does."""

import json
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

import gradio as gr
from fastapi.concurrency import run_in_threadpool

from zoo.data.examples import MAX_CHARACTERS
from zoo.errors import ZooError
from zoo.web.errors import Refusal, as_refusal
from zoo.web.page_files import PageFiles
from zoo.web.service import Service
from zoo.web.turns import Turn, notice
from zoo.web.visits import MOST_TURNS, MOST_VISITORS, WELCOME, Visits

_TITLE = '<div class="zoo-title"><h1>vqa-zoo</h1><p>Ask about photos, and see where each model looked.</p></div>'
_NEW, _FOLLOW_UP = "New conversation", "Follow-up"
_MODES = "In a follow-up, each model sees its own earlier answers and their photos, with any that you add."
# On a phone the answers are below the controls.
_REVEAL = """() => { setTimeout(() => document.querySelector("#turns :is(.zoo-notice, .zoo-answer, .zoo-problem)")
    ?.scrollIntoView({block: "nearest"}), 100); }"""


def build_page(service: Service, files: PageFiles) -> Any:
    visits = Visits()

    async def restore(request: gr.Request) -> AsyncIterator[tuple[str, str]]:
        visit = visits.find(_visitor(request))
        visit.problem = ""
        async for html in visit.watch():
            yield html

    async def ask(
        items: list[Any] | None, question: str, mode: str, request: gr.Request
    ) -> AsyncIterator[tuple[str, str]]:
        visit = visits.keep(_visitor(request))
        try:
            if len(visit.unanswered()) == MOST_TURNS:
                raise ZooError(f"{MOST_TURNS} questions are waiting. Ask again when one has been answered.")
            # Nothing is awaited before the turn is listed, so that follow-ups keep the order in which they came.
            follows = visit.turns[0] if mode == _FOLLOW_UP and visit.turns else None
            turn = Turn(str(question or ""), list(map(files.path, items or ())), follows, files, service.workers)
            visit.turns, visit.problem = [turn, *visit.turns][:MOST_TURNS], ""
        except (ZooError, Refusal) as error:
            visit.problem = notice(as_refusal(error).detail)
        async for html in visit.watch():
            yield html

    async def check(items: list[Any] | None, request: gr.Request) -> AsyncIterator[tuple[Any, str, str]]:
        visit, sound, problem = visits.keep(_visitor(request)), [], ""
        for item in items or ():
            try:
                await run_in_threadpool(files.photo, files.path(item))
                sound.append(item)
            except (ZooError, Refusal) as error:
                problem = notice(as_refusal(error).detail)
        visit.problem = problem
        if problem:
            yield sound, *visit.html()
        async for html in visit.watch():
            yield gr.skip(), *html

    with gr.Blocks(title="vqa-zoo", analytics_enabled=False) as page:
        gr.HTML(_TITLE, padding=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=300):
                photos = gr.Gallery(
                    label="Photos",
                    file_types=["image"],
                    interactive=True,
                    allow_preview=False,
                    object_fit="contain",
                    buttons=[],
                    columns=3,
                    height=220,
                    elem_id="photo",
                )
                question = gr.Textbox(
                    label="Question", placeholder="What is in the picture?", max_lines=1, max_length=MAX_CHARACTERS
                )
                mode = gr.Radio([_NEW, _FOLLOW_UP], value=_NEW, show_label=False, info=_MODES, elem_id="mode")
                button = gr.Button("Ask", variant="primary")
                with gr.Row(elem_id="samples"):
                    _offer_samples(files, [photos, question, mode])
            with gr.Column(scale=3, elem_id="turns"):
                shown = [gr.HTML(WELCOME, padding=False), gr.HTML(padding=False)]
        # The files as they came (no `preprocess`): the zoo, not Gradio, opens them. The workers do the queueing.
        options = {"preprocess": False, "postprocess": False, "show_progress": "hidden", "concurrency_limit": None}
        asking = gr.on(
            [button.click, question.submit], ask, [photos, question, mode], shown, trigger_mode="multiple", **options
        )
        asking.then(None, js=_REVEAL)
        photos.upload(check, photos, [photos, *shown], api_visibility="private", trigger_mode="multiple", **options)
        page.load(restore, None, shown, api_visibility="private", **options)
    page.state_session_capacity = MOST_VISITORS
    return page


def _offer_samples(files: PageFiles, controls: list[Any]) -> None:
    """A sample is picked in the browser alone, so no question can be sent before its photo has changed."""
    for place, (path, sample) in enumerate(files.samples.items(), 1):
        value = {"path": str(path), "url": f"gradio_api/file={quote(str(path))}", "meta": {"_type": "gradio.FileData"}}
        button = gr.Button(f"Sample {place}", icon=path, min_width=0)
        values = [[{"image": value, "caption": None}], sample.question, _NEW]
        button.click(None, None, controls, js=f"() => {json.dumps(values)}")


def _visitor(request: Any) -> str:
    return request.request.cookies.get("zoo_visitor") or request.session_hash
