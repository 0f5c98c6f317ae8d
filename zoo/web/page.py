"""The page's layout, and what each control does."""

import json
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

import gradio as gr
from fastapi.concurrency import run_in_threadpool

from zoo.data.examples import MAX_CHARACTERS
from zoo.errors import ZooError
from zoo.model.model import Model
from zoo.web.errors import Refusal, as_refusal
from zoo.web.page_files import PageFiles
from zoo.web.service import Service
from zoo.web.turns import Question, Turn, notice
from zoo.web.visits import MOST_TURNS, MOST_VISITORS, WELCOME, Visits

_TITLE = '<div class="zoo-title"><h1>vqa-zoo</h1><p>Ask about photos, and see where each model looked.</p></div>'
_NEW, _FOLLOW_UP = "New conversation", "Follow-up"
_MODES = "In a follow-up, each model sees its own earlier answers and their photos, with any that you add."
# On a phone the answers are below the controls.
_REVEAL = """() => { setTimeout(() => document.querySelector("#turns :is(.zoo-notice, .zoo-answer, .zoo-problem)")
    ?.scrollIntoView({block: "nearest"}), 100); }"""


def build_page(service: Service, files: PageFiles) -> Any:
    visits, models = Visits(), [worker.model for worker in service.workers.values()]
    names = dict.fromkeys(name for model in models for name in model.questions)
    hint = f"Leave empty to ask: {', '.join(names)}" if names else "What is in the picture?"

    async def restore(request: gr.Request) -> AsyncIterator[tuple[str, str]]:
        visit = visits.find(_visitor(request))
        visit.problem = ""
        async for html in visit.watch():
            yield html

    async def ask(
        items: list[Any] | None, text: str, mode: str, choices: str, request: gr.Request
    ) -> AsyncIterator[tuple[str, str]]:
        visit = visits.keep(_visitor(request))
        try:
            lines = dict.fromkeys(filter(None, map(str.strip, str(choices or "").splitlines())))
            if len(lines) == 1:
                raise ZooError("There is only one choice, which would always win. Put each on a line of its own.")
            paths = tuple(map(files.path, items or ()))
            question = Question(text=str(text or ""), choices=tuple(lines), paths=paths, follow_up=mode == _FOLLOW_UP)
            # Nothing is awaited before the turn is listed, so that follow-ups keep the order in which they came.
            last = visit.turns[0] if visit.turns else None
            if not (last and last.is_repeated_by(question)):
                if len(visit.unanswered()) == MOST_TURNS:
                    raise ZooError(f"{MOST_TURNS} questions are waiting. Ask again when one has been answered.")
                turn = Turn(question, last if question.follow_up else None, files, service.workers)
                visit.turns = [turn, *visit.turns][:MOST_TURNS]
            visit.problem = ""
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
                question = gr.Textbox(label="Question", placeholder=hint, max_lines=1, max_length=MAX_CHARACTERS)
                choices = gr.Textbox(label="Choices", info="Optional: one on each line.", lines=2, max_lines=6)
                mode = gr.Radio([_NEW, _FOLLOW_UP], value=_NEW, show_label=False, info=_MODES, elem_id="mode")
                button = gr.Button("Ask", variant="primary")
                controls = [photos, question, mode, choices]
                with gr.Row(elem_id="samples"):
                    _offer_samples(files, models, photos, question, mode, choices)
            with gr.Column(scale=3, elem_id="turns"):
                shown = [gr.HTML(WELCOME, padding=False), gr.HTML(padding=False)]
        # The files as they came (no `preprocess`): the zoo, not Gradio, opens them. The workers do the queueing.
        options = {"preprocess": False, "postprocess": False, "show_progress": "hidden", "concurrency_limit": None}
        triggers = [button.click, question.submit]
        gr.on(triggers, ask, controls, shown, trigger_mode="multiple", **options).then(None, js=_REVEAL)
        gr.on(triggers, None, js=_REVEAL)  # a quick model's card is ready long before the event ends
        photos.upload(check, photos, [photos, *shown], api_visibility="private", trigger_mode="multiple", **options)
        page.load(restore, None, shown, api_visibility="private", **options)
        page.load(
            None, None, controls, js=f"() => zooControls.restore({json.dumps(files.folder.name)}, {len(controls)})"
        )
        gr.on([each.change for each in controls], None, controls, js="(...values) => { zooControls.keep({values}); }")
    page.state_session_capacity = MOST_VISITORS
    return page


def _offer_samples(files: PageFiles, models: list[Model], photos: Any, question: Any, mode: Any, choices: Any) -> None:
    """A sample is picked in the browser alone, so no question can be sent before its photo has changed."""
    for place, (path, sample) in enumerate(files.samples.items(), 1):
        value = {"path": str(path), "url": f"gradio_api/file={quote(str(path))}", "meta": {"_type": "gradio.FileData"}}
        button = gr.Button(f"Sample {place}", icon=path, min_width=0)
        first, *others = (" ".join(each.splitlines()) for each in (sample.question, *sample.choices))
        words = {"question": first, "choices": "\n".join(others)}
        if all(model.repertoire.is_foreign(sample.question) for model in models):  # the photo alone asks their own
            words = dict.fromkeys(words, "")
        fixed = json.dumps([[{"image": value, "caption": None}], _NEW])
        script = f"(...typed) => [...{fixed}, ...zooControls.pick({json.dumps(words)}, ...typed)]"
        button.click(None, [question, choices], [photos, mode, question, choices], js=script)


def _visitor(request: Any) -> str:
    return request.request.cookies.get("zoo_visitor") or request.session_hash
