"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Write only JSON to standard output.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
Tiny = Annotated[bool, Option("--tiny", help="Use each part's tiny form: random weights, no download.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the photos are, if not beside the file.")]
Columns = Annotated[
    str | None, Option(metavar="MAP", help="Your own column names, as image=photo,question=q,answer=a.")
]
FormatName = Annotated[
    str | None, Option("--format", metavar="NAME", help="The data's format, if it is not recognised.")
]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out rows with problems, instead of stopping.")]
Encoding = Annotated[str | None, Option(help="The data file's encoding, if it is not UTF-8.")]
