"""Options that several commands share."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import zoo

Json = Annotated[bool, Option("--json", help="Write only JSON to standard output.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
Tiny = Annotated[bool, Option("--tiny", help="Use each part's tiny form: random weights, no download.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the photos are, if not beside the file.")]
Columns = Annotated[
    str | None, Option(metavar="MAP", help="Columns by name, number or path, as image=photo,answer=3,group=patient.")
]
FormatName = Annotated[
    str | None,
    Option("--format", metavar="NAME", help="The data's format, if it is not recognised; or a benchmark's name."),
]
Prompt = Annotated[
    str | None, Option(metavar="TEXT", help='A template for each question, as "{question} Answer briefly."')
]
MaxTokens = Annotated[int | None, Option(metavar="N", min=1, help="Where a written answer is cut off.")]
Precision = Annotated[str, Option(help="fp32, bf16 or fp16. auto is mixed precision on CUDA, and fp32 elsewhere.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out rows with problems, instead of stopping.")]
Encoding = Annotated[str | None, Option(help="The data file's encoding, if it is not UTF-8.")]
Annotations = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A separate file with the answers. Repeat it for each split, in the order of --help."),
]


def read_splits(splits: Sequence[Any], annotations: Sequence[Path] | None, **options: Any) -> list[Any]:
    """Each split that was given as a `Dataset`, with the next of `annotations`; and None for each that was not."""
    if len(annotations or ()) > len([split for split in splits if split]):
        raise zoo.ZooError("There are more --annotations than splits. Give one file for each.")
    files = chain(annotations or (), repeat(None))
    return [zoo.read(split, annotations=next(files), **options) if split else None for split in splits]


Read = Callable[..., list[Any]]
_READING = {
    "images": Images,
    "columns": Columns,
    "encoding": Encoding,
    "format": FormatName,
    "annotations": Annotations,
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `zoo.read`. Its first argument, `read`, reads some splits under them."""

    @wraps(command)
    def run(**options: Any) -> None:
        reading = {name: options.pop(name) for name in _READING}
        command(lambda *splits: read_splits(splits, **reading), **options)

    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _READING.items()]
    run.__signature__ = Signature([*list(signature(command).parameters.values())[1:], *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _READING
    return run
