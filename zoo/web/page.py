"""The page's layout, and what each control does."""

import asyncio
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
from zoo.web.turns import MOST_VISITORS, History, Question, notice

_TITLE = '<div class="zoo-title"><h1>vqa-zoo</h1><p>Ask about a photo, and see where each model looked.</p></div>'
_WELCOME = "Upload a photo or pick a sample, then ask."
# On a phone the answers are below the controls.
_REVEAL = """() => { setTimeout(() => document.querySelector("#turns :is(.zoo-notice, .zoo-answer, .zoo-problem)")
    ?.scrollIntoView({block: "nearest"}), 100); }"""


def build_page(service: Service, files: PageFiles) -> Any:
    history = History()

    def show(request: gr.Request) -> str:
        return history.html(_visitor(request)) or notice(_WELCOME, problem=False)

    def explain(error: Exception, request: gr.Request) -> str:
        return notice(as_refusal(error).detail) + history.html(_visitor(request))

    async def follow(request: gr.Request, tasks: list[asyncio.Task[str]]) -> AsyncIterator[str]:
        yield show(request)
        for task in tasks:
            await asyncio.shield(task)
            yield show(request)

    async def restore(request: gr.Request) -> AsyncIterator[str]:
        async for html in follow(request, history.unanswered(_visitor(request))):
            yield html

    async def ask(path: dict[str, Any] | None, question: str, request: gr.Request) -> AsyncIterator[str]:
        try:
            asked = await run_in_threadpool(lambda: Question(files.photo(path), str(question or "")))
        except (ZooError, Refusal) as error:
            yield explain(error, request)
            return
        async for html in follow(request, [history.add(_visitor(request), asked, service.workers)]):
            yield html

    def check(path: dict[str, Any] | None, request: gr.Request) -> tuple[Any, str]:
        try:
            files.photo(path)
        except (ZooError, Refusal) as error:
            return None, explain(error, request)
        return gr.skip(), show(request)

    with gr.Blocks(title="vqa-zoo", analytics_enabled=False) as page:
        gr.HTML(_TITLE, padding=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=300):
                photo = gr.Image(label="Photo", sources=["upload"], buttons=[], height=260, elem_id="photo")
                question = gr.Textbox(
                    label="Question", placeholder="What is in the picture?", max_lines=1, max_length=MAX_CHARACTERS
                )
                button = gr.Button("Ask", variant="primary")
                with gr.Row(elem_id="samples"):
                    _offer_samples(files, photo, question)
            with gr.Column(scale=3):
                shown = gr.HTML(notice(_WELCOME, problem=False), elem_id="turns", padding=False)
        # The file as it came (no `preprocess`): the zoo, not Gradio, opens it. The workers do the queueing.
        options = {"preprocess": False, "show_progress": "hidden", "concurrency_limit": None}
        asking = gr.on(
            [button.click, question.submit], ask, [photo, question], shown, trigger_mode="multiple", **options
        )
        asking.then(None, js=_REVEAL)
        photo.upload(check, photo, [photo, shown], api_visibility="private", **options)
        page.load(restore, None, shown, api_visibility="private", **options)
    page.state_session_capacity = MOST_VISITORS
    return page


def _offer_samples(files: PageFiles, photo: Any, question: Any) -> None:
    """A sample is picked in the browser alone, so no question can be sent before its photo has changed."""
    for place, (path, sample) in enumerate(files.samples.items(), 1):
        value = {"path": str(path), "url": f"gradio_api/file={quote(str(path))}", "meta": {"_type": "gradio.FileData"}}
        button = gr.Button(f"Sample {place}", icon=path, min_width=0)
        button.click(None, None, [photo, question], js=f"() => {json.dumps([value, sample.question])}")


def _visitor(request: Any) -> str:
    return request.request.cookies.get("zoo_visitor") or request.session_hash
