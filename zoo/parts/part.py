"""What the four interfaces have in common."""

from abc import ABC
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from zoo.parts import spec as specs
from zoo.parts.memory import HOST
from zoo.parts.stock import Layouts, StockModel


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a part offers and needs. It is known before anything is built or downloaded."""

    blind: bool = False
    """An image encoder that gives the same regions for every photo."""
    needs_pixels: bool = True
    """An image encoder that opens the photo, rather than looking it up by id."""
    reads_regions: bool = False
    """A text model, fusion or head whose own output depends on the regions."""
    reads_question: bool = False
    """A fusion that reads the `Text`'s states, pooled vector or layers, beyond its query."""
    connects: bool = False
    """A fusion that is a `Connector`."""
    takes_tokens: bool = False
    """A text model that can read a connector's tokens among its own. It sets `token_width`."""
    one_photo: bool = False
    """A part that needs exactly one photo for each question."""
    one_turn: bool = False
    """A text model that cannot take earlier turns."""
    causal: bool = False
    """A text model whose state for a token depends on no later token."""
    continues: bool = False
    """A text model that is a `Continuation`."""
    needs_continuation: bool = False
    """A head that writes the answer with the text model."""
    question_loss: bool = False
    """A head that learns to predict the question's tokens too."""
    queries: Literal["pooled", "states"] = "pooled"
    """Whether a head's queries are as wide as the pooled vector, or as the text's states."""
    layers: int = 0
    """How many of the text model's last layers a head reads."""
    static: bool = False
    """A text model, fusion or head whose shapes follow from its inputs' alone, and that reads no value in training."""


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """What a part learns at build time. A width is 0 for the parts that come before its source."""

    tiny: bool = False
    """Build the tiny form: no download, and seconds to train."""
    pretrained: bool = False
    """Load pretrained weights. False whenever the core is about to load saved ones."""
    folder: Path | None = None
    """When loading: where `Part.save` wrote its files. Read those, and fetch nothing."""
    revision: str | None = None
    """The revision of pretrained weights to load, where a sweep recorded one instead of a copy."""
    saved: Mapping[str, torch.dtype] | None = None
    """When loading: the names and dtypes of the part's saved tensors, which show what optional layers it had."""
    device: torch.device = HOST
    """Where the model will run. The core moves every part there, and a large one may load straight onto it."""
    region_width: int = 0
    region_source: str = ""
    """The image encoder's `source`."""
    continued: bool = False
    """Whether the head will write its answers with the text model."""
    connected: bool = False
    """Whether the regions that the text model is handed are a connector's tokens."""
    token_width: int = 0
    """For a connector, the width of the text model's input embeddings."""
    text_width: int = 0
    pooled_width: int = 0
    layers: int = 0
    """How many layers `Text.layers` will hold for the head."""
    query_width: int = 0
    fused_width: int = 0
    fuses: bool = True
    """False where the fusion reads nothing but its queries, and keeps their width."""
    continuation: Any = None
    """The text model, a `Continuation`, for a head that needs one."""


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """Holds the text of the training data, from which a part's `prepare` grows its vocabulary."""

    questions: Sequence[str]
    answers: Sequence[Sequence[str]]
    """Each question's references."""


class Part(nn.Module, ABC):
    """Base of the four interfaces. A part is built as `Class(spec, wiring)`."""

    kind: ClassVar[str]
    traits: ClassVar[Traits] = Traits()
    tiny: ClassVar[Mapping[str, Any]] = {}
    """Spec values for the tiny form. Where a name departs from a default, the name wins."""
    exempt: ClassVar[Mapping[str, str]] = {}
    """Conformance checks that cannot apply to this part, each with the reason."""
    path_options: ClassVar[Sequence[str]] = ()
    """Options that may name a file or folder that is read again after saving. The spec holds their absolute paths."""

    class Spec(specs.Spec):
        pass

    revision: str | None = None
    """Set this when every weight came from one revision of a hub repository: a sweep then stores no copy."""
    base_revision: str | None = None
    """Set this instead when only the weights that do not train did, as beneath LoRA: a run then stores the others."""

    def __init__(self, spec: specs.Spec, wiring: Wiring) -> None:
        super().__init__()
        self.spec: Any = spec
        self.wiring = wiring
        self.frozen = spec.frozen

    @classmethod
    def traits_of(cls, spec: Any) -> Traits:
        """Return the part's `Traits` under these options. Override it where they depend on the options."""
        return cls.traits

    @classmethod
    def preflight(cls, spec: Any, wiring: Wiring) -> None:
        """Raise `ZooError` if the part cannot be built. It runs before any part of the model fetches its weights."""

    def prepare(self, corpus: Corpus) -> None:
        """Grow any vocabulary from training data, keeping the rows that it has."""

    def preparation_flops(self) -> float:
        """Estimate the work that `prepare` took with pretrained weights, where it is much. `zoo.fit` plans by it."""
        return 0

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Return the weights that a checkpoint supplies. Where they were loaded, they train at `pretrained_lr`."""
        return ()

    def copied_weights(self) -> Iterable[Tensor]:
        """Return the weight slices copied from the text model. If that is pretrained, they train at its rate."""
        return ()

    def weights_for(self, other: Self) -> Mapping[str, Tensor]:
        """Return this part's tensors under the names that `other` gives them, for `start_from`.

        `other` is the same part with other options.
        This part is discarded afterwards, so it may change.
        """
        return self.state_dict()

    def keep_in_float32(self, names: Iterable[str] | None = None) -> None:
        """Convert the trainable weights, or those among `names`, to float32: half precision loses small updates."""
        wanted = None if names is None else set(names)
        for name, weight in self.named_parameters():
            if weight.requires_grad and weight.dtype.itemsize < 4 and (wanted is None or name in wanted):
                weight.data = weight.data.float()

    def save(self, folder: Path) -> None:
        """Write what `__init__` needs in order to rebuild this part offline, apart from spec and weights."""

    def to_transformers(self, config: Any, processor: Any) -> Mapping[str, nn.Module | Tensor]:
        """Return the part's modules for an export, under their names in the checkpoint's transformers class.

        It may change the export's `config` and `processor` to match itself.
        """
        return {}

    @classmethod
    def layouts_of(cls, spec: Any) -> Layouts:
        """Return the model types of transformers that `add_to` can write it into, with the options that each needs."""
        return {}

    def add_to(self, stock: StockModel) -> None:
        """Write the part into an export of separate parts, without changing it. Raise `MisfitError` if it cannot."""

    def train(self, mode: bool = True) -> Self:
        """Set training mode, as `nn.Module.train` does. A frozen part stays in evaluation mode."""
        # A frozen part must not move its batch-norm statistics, or drop anything out.
        super().train(mode and not self.frozen)
        for module in self.modules() if self.frozen else ():
            if isinstance(module, nn.RNNBase) and not module.dropout:  # cuDNN passes no gradient through it otherwise
                module.train(mode)
        return self
