"""What `zoo.fit` may try: the models that the user names, or else the recipes that plugins offer to it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from zoo.catalog import lookup
from zoo.catalog.grammar import Term
from zoo.catalog.predictors import refuse_predictor
from zoo.errors import ZooError
from zoo.files import PathLike, as_path
from zoo.model.loading import is_name, recipe_for
from zoo.network.blueprint import Blueprint
from zoo.network.compatibility import require_compatible
from zoo.storage.manifest import model_folder
from zoo.sweeps.grid import plan
from zoo.sweeps.trial import Trial


@dataclass(frozen=True)
class Candidate:
    label: str
    """As the user or the registry spells it."""
    source: str
    """A name, or whatever `zoo.load` takes."""
    as_it_is: bool = False
    """Whether it comes trained, and competes with no further training."""

    def __str__(self) -> str:
        return f"{self.label} as it is" if self.as_it_is else self.label

    def trial(self, seed: int, epochs: int | None = None, *, half: bool = False, blind: bool = False) -> Trial:
        """Plan its training. With `half`, its frozen encoders compute in bf16."""
        name = str(Term(self.source, {"precision": "bf16"})) if half else self.source
        settings = {} if epochs is None else {"epochs": epochs}
        return plan([name], settings=settings, grid={}, seeds=[seed], exclude=[], blind=blind)[-1]

    @property
    def may_halve(self) -> bool:
        """Whether it is a bare recipe whose frozen image encoder has a choice of precision."""
        if not lookup.claims("recipe", self.source):
            return False
        spec = Blueprint.of(self.source).image.spec
        return spec.frozen and getattr(spec, "precision", None) == "fp32"


def candidates(named: Sequence[PathLike] | PathLike | None) -> list[Candidate]:
    """List the candidates in the order in which they are tried. A mistake in one that is named is raised at once."""
    if named is None:
        entries = sorted((each for each in lookup.entries("recipe") if each.fit is not None), key=lambda e: e.fit or 0)
        return [one for each in entries for one in _of_name(lookup.label(each), lookup.label(each), each.trained)]
    sources = [named] if isinstance(named, str | os.PathLike) else list(named)
    if not sources or not all(isinstance(each, str | os.PathLike) for each in sources):
        raise ZooError(
            "candidates is a list of names, runs' folders or hub ids. Save a model first, to give its folder."
        )
    return list(dict.fromkeys(one for source in sources for one in _of_source(source)))


def _of_source(source: PathLike) -> list[Candidate]:
    refuse_predictor(source)
    text = str(source)
    if name := text if is_name(source) else recipe_for(text):
        require_compatible(blueprint := Blueprint.of(name))
        return _of_name(text, name, blueprint.comes_trained)
    if not isinstance(source, str) or os.path.exists(text.partition("/")[0] or "/"):  # noqa: PTH110 - no hub id
        model_folder(as_path(source))
    return [Candidate(text, text, as_it_is=True)]


def _of_name(label: str, name: str, trained: bool) -> list[Candidate]:
    """A model that comes trained competes twice: as it is, and then fine-tuned."""
    return [Candidate(label, name, as_it_is) for as_it_is in ((True, False) if trained else (False,))]
