"""`zoo.json`: what a saved model says about itself."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS
from zoo.data.repertoire import Repertoire
from zoo.errors import ZooError, explain
from zoo.files import write_record
from zoo.inference.calibration import Calibration
from zoo.inputs.prompts import check_prompt
from zoo.migrations import displaced
from zoo.network.choice import Choice, part_class_of, validate
from zoo.network.ensemble import parts_of_terms
from zoo.parts.part import Part, Wiring
from zoo.storage.job import Job
from zoo.storage.ledger import current

KIND = "saved model"
MANIFEST, WEIGHTS, SEEN, CARD = "zoo.json", "model.safetensors", "seen.json", "README.md"
_MAX_TOKENS = 100_000
"""Above what the longest answer allowed can take, at a token a byte."""


class Reference(BaseModel):
    """Pretrained weights that are stored by reference, and fetched again on loading."""

    revision: str = Field(pattern=r"^[\w-]+([./&][\w-]+)*$")
    digest: str
    """Of those of the part's tensors that are not in the weights' file: all, or all but the adapters."""


class StoredPart(BaseModel):
    plugin: str
    package: str
    version: str
    word: str
    options: dict[str, Any]
    spec: dict[str, Any]
    pretrained: bool
    borrowed: Reference | None = None
    """Set where the weights are stored by reference."""
    towers: list["StoredPart"] = []
    """Set, in place of a spec, for parts that & joins."""

    @classmethod
    def of(cls, choice: Choice, part: Part, *, pretrained: bool) -> "StoredPart":
        plugin = lookup.plugin_of(choice.entry)
        towers = zip(choice.towers, parts_of_terms(part), strict=False)
        return cls(
            plugin=plugin.name,
            package=plugin.package,
            version=plugin.version,
            word=choice.entry.name,
            options=dict(choice.options),
            spec={} if choice.towers else part.spec.model_dump(mode="json"),
            towers=[cls.of(*each, pretrained=pretrained) for each in towers],
            pretrained=pretrained,
        )

    def choice(self, kind: str) -> Choice:
        """Look up the stored part among the installed plugins. A saved model names no code, so it can run none."""
        if self.towers:
            return Choice.joining([each.choice(kind) for each in self.towers])
        found = lookup.claims(kind, f"{self.plugin}:{self.word}")
        if not found:
            raise ZooError(f"This model needs the {kind} part {self.word!r} {self._whereabouts()}")
        entry, part_class = found[0], part_class_of(found[0])
        spec = validate(entry, self.spec)
        return Choice(entry=entry, part_class=part_class, spec=spec, options=self.options)

    def wiring(self, folder: Path, tiny: bool) -> Wiring:
        if self.borrowed:
            return Wiring(pretrained=True, revision=self.borrowed.revision)
        return Wiring(tiny=tiny, folder=folder)

    def _whereabouts(self) -> str:
        if self.plugin == lookup.LOCAL.name:
            return "that was added with @zoo.register. Run that code before loading the model."
        plugin = next((each for each in lookup.plugins() if each.name == self.plugin), None)
        if plugin is None:
            state = "is not installed"
        elif plugin.error:
            state = f"failed to load ({plugin.error})"
        else:
            state = f"has no such part in {plugin.version}" if plugin.enabled else "is left out by ZOO_PLUGINS"
        return f"from the package {self.package} {self.version}, which {state}."


class Manifest(BaseModel):
    name: str
    recipe: str | None
    tiny: bool
    trained: bool
    max_tokens: int = Field(ge=1, le=_MAX_TOKENS)
    digest: str
    """Of the stored weights; a run that starts from them records it."""
    parts: dict[str, StoredPart]
    prompt: str | None = None
    lettered: bool = False
    repertoire: Repertoire = Repertoire()
    calibrations: tuple[Calibration, ...] = ()
    renamed: dict[str, str] = Field(default={}, exclude=True)
    """From a migration: the names that some of the stored tensors have today."""

    @field_validator("prompt")
    @classmethod
    def _has_a_slot(cls, prompt: str | None) -> str | None:
        return None if prompt is None else check_prompt(prompt)

    @property
    def references(self) -> dict[str, Reference]:
        return {slot: part.borrowed for slot, part in self.parts.items() if part.borrowed}

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            manifest = cls.model_validate(Job(KIND, folder).read())
        except ValidationError as error:
            raise ZooError(f"{folder / MANIFEST} is damaged. {explain(error, cls)}") from error
        if set(manifest.parts) != set(SLOTS):
            raise ZooError(f"{folder / MANIFEST} is damaged: its parts are not {', '.join(SLOTS)}.")
        return manifest

    def write(self, folder: Path) -> None:
        write_record(folder / MANIFEST, {"kind": KIND, **self.model_dump(mode="json")})


def model_folder(path: Path) -> Path:
    """Return the folder of the saved model at `path`, or of the best model of the run there."""
    for folder in map(current, (path, displaced(path), path / "best", displaced(path / "best"), path / "last")):
        if os.path.isfile(folder / MANIFEST):  # noqa: PTH113 - a long name is no error here
            return folder
    raise ZooError(f"{path} is neither a saved model nor a run that has finished an epoch: it has no {MANIFEST}.")
