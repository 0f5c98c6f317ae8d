"""`zoo data`: what a file holds, and what is wrong with it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import Json, Read, reads_data
from zoo.cli.output import show, show_json, show_table

app = typer.Typer()


@app.command()
@reads_data
def data(
    read: Read,
    file: Annotated[list[Path], Argument(metavar="FILE...", help="One split: a file, its shards or a hub id.")],
    against: Annotated[Path | None, Option(metavar="FILE", help="Another split, to count the overlap with.")] = None,
    photos: Annotated[bool, Option(help="Check that each photo is there and can be read.")] = True,
    top: Annotated[int, Option(min=0, metavar="N", help="How many of the commonest answers to show.")] = 20,
    json: Json = False,
) -> None:
    """Show what a data file holds, and every problem with its row."""
    from zoo.data.statistics import describe

    split, other = read(file, against)
    found = describe(split, check_photo=zoo.Photo.check if photos else None, top=top, other=other)
    if json:
        show_json(found)
        return
    _show_counts(found)
    if against:
        overlap = found["overlap"]
        show(
            f"\nAlso in {against}: {overlap['images']:,} of these photos, "
            f"and {overlap['questions']:,} of these questions.\n"
            f"{overlap['unseen_answers']:,} questions have an answer that is never given there."
        )
    _show_problems(found["problems"])


def _show_counts(found: dict[str, Any]) -> None:
    show(f"{found['questions']:,} questions about {found['images']:,} photos.")
    if found["several_images"]:
        show(f"{found['several_images']:,} are about several photos or pages, at most {found['most_images']:,}.")
    if found["no_image"]:
        show(f"{found['no_image']:,} have no photo.")
    if found["follow_ups"]:
        show(f"{found['follow_ups']:,} follow earlier turns of a conversation.")
    if found["multiple_choice"]:
        show(f"{found['multiple_choice']:,} are multiple choice.")
    if found["splits"]:
        show(f"A column divides them into {', '.join(f'{name} ({size:,})' for name, size in found['splits'].items())}.")
    if found["metric"] != "accuracy":
        show(f"The headline metric is {found['metric']}.")
    if found["answered"]:
        show(
            f"{found['answered']:,} are answered, with {found['references']:,} references in all "
            f"and {found['distinct_answers']:,} different answers."
        )
    else:
        show("There are no answers, so this split can be predicted, but not scored or trained on.")
    show()
    lengths = {"question": found["question_words"], "answer": found["answer_words"]}
    show_table(
        ["words in", "mean", "median", "most"],
        [(name, f"{of['mean']:.1f}", f"{of['median']:g}", of["max"]) for name, of in lengths.items() if of],
    )
    for heading, counts in (("answer type", found["answer_types"]), ("answer", found["top_answers"])):
        if counts:
            show()
            rows = [(text[:80], f"{count:,}", f"{count / found['answered']:.1%}") for text, count in counts.items()]
            show_table([heading, "questions", "share"], rows)


def _show_problems(problems: list[dict[str, Any]]) -> None:
    """A missing photo is named once, with all the rows that ask about it."""
    rows: dict[str, list[str]] = {}
    for problem in problems:
        rows.setdefault(problem["message"], []).append(str(problem["row"]))
    lines = [f"  row{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {message}" for message, numbers in rows.items()]
    show("\n".join([f"\nProblems: {len(problems):,}" if problems else "\nNo problems.", *lines]))
