"""What the four interfaces have in common."""

from abc import ABC
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from zoo.docstrings import documented
from zoo.parts import spec as specs
from zoo.parts.memory import HOST
from zoo.parts.stock import Layouts, StockModel


@documented
@dataclass(frozen=True, kw_only=True)
class Traits:
    """Declares what a part offers and needs, so that a combination that cannot work is refused before any download.

    A part's `traits` replaces its interface's default, so a fusion that sets it repeats `reads_regions=True`.
    """

    blind: bool = False
    """An image encoder that gives the same regions for every photo."""
    needs_pixels: bool = True
    """An image encoder that opens the photo, rather than looking it up by id."""
    reads_regions: bool = False
    """A text model, fusion or head whose own output depends on the regions. A model that is not blind needs one."""
    reads_question: bool = False
    """A fusion that reads the `Text`'s states, pooled vector or layers, beyond its query."""
    connects: bool = False
    """A fusion that is a `Connector`."""
    takes_tokens: bool = False
    """A text model that can read a connector's tokens among its own. It sets `token_width`, and reads
    `regions.features` as embeddings where `wiring.connected`."""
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
    """A head that learns to predict the question's tokens too. It needs a `causal` text model, and a fusion without
    `reads_question`."""
    queries: Literal["pooled", "states"] = "pooled"
    """Whether a head's queries are as wide as the pooled vector, or as the text's states."""
    layers: int = 0
    """How many of the text model's last layers a head reads. It gets at most that model's `depth`."""
    static: bool = False
    """A text model, fusion or head whose shapes follow from its inputs' alone, and that reads no value back in
    training, so that the step can be compiled. See `Tokens.static`."""


@documented
@dataclass(frozen=True, kw_only=True)
class Wiring:
    """Tells a part how to build itself, and its neighbours' widths. A width is 0 for parts before its source."""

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
    """D, the width of a region. It is known from the text model on."""
    region_source: str = ""
    """The image encoder's `source`."""
    continued: bool = False
    """Whether the head will write its answers with the text model."""
    connected: bool = False
    """Whether the regions that the text model is handed are a connector's tokens."""
    token_width: int = 0
    """For a connector, the width of the text model's input embeddings."""
    text_width: int = 0
    """H, the width of a token's state. It is known from the fusion on."""
    pooled_width: int = 0
    """P, the width of the pooled question. It is known from the fusion on."""
    layers: int = 0
    """How many layers `Text.layers` will hold for the head."""
    query_width: int = 0
    """W, the width of the head's queries: P or H, by its `Traits.queries`. It is known from the fusion on."""
    fused_width: int = 0
    """For the head, F: the width of a fused state."""
    fuses: bool = True
    """False where the fusion reads nothing but its queries, and keeps their width."""
    continuation: Any = None
    """The text model, a `Continuation`, for a head that needs one. Read it from `self.wiring`: as an attribute, it
    would become the head's submodule."""


@documented
@dataclass(frozen=True, kw_only=True)
class Corpus:
    """Holds the text of the training data, from which a part's `prepare` grows its vocabulary."""

    questions: Sequence[str]
    answers: Sequence[Sequence[str]]
    """Each question's references."""


@documented
class Part(nn.Module, ABC):
    """Fills one of a model's four slots, as an `nn.Module` that is built as `Class(spec, wiring)`.

    - Call `super().__init__(spec, wiring)` first. `__init__` also runs on the meta device, so it reads no tensor's
      values.
    - The nested `Spec` holds the user's options. Derive it from the interface's, and describe each field with `Field`.
      Use numbers, booleans, strings and `Literal`s, since a name gives each value as text. The core acts on the
      inherited `frozen`, `pretrained` and `standardise`.
    - Masks are boolean, and true where real. Padding may hold any finite value or valid id.
    - In eval mode, a row's outputs depend on that row alone.
    - Make tensors on the inputs' device. Keep constants in buffers, and random ones in persistent buffers.
    - Records are frozen and keyword-only; `dataclasses.replace` makes a changed copy.

    In shapes, B counts rows, R regions, T question tokens, N answer tokens, Q queries, G glimpses, V a vocabulary's
    tokens and A a classifier's answers. The widths are D for a region, H for a token's state, P for the pooled
    question, W for a query and F for a fused state.
    """

    kind: ClassVar[str]
    traits: ClassVar[Traits] = Traits()
    """What the part offers and needs. Override `traits_of` where that depends on its options."""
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
        """Grow any vocabulary from training data, keeping the ids and rows that it has. It may be called many times."""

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
        """Return the model types of transformers that `add_to` can write it into, with the options that each needs.

        An example is `{"llava": {"whole": False}}`. An export's refusals, and the nearest name that it offers, come
        from this.
        """
        return {}

    def add_to(self, stock: StockModel) -> None:
        """Write the part into an export of separate parts, without changing it. Raise `MisfitError` if it cannot.

        Parts are called in the order of a name. A connector applies `stock.matrix` and `stock.offset` to what the tower
        gives.
        """

    def train(self, mode: bool = True) -> Self:
        """Set training mode, as `nn.Module.train` does. A frozen part stays in evaluation mode."""
        # A frozen part must not move its batch-norm statistics, or drop anything out.
        super().train(mode and not self.frozen)
        for module in self.modules() if self.frozen else ():
            if isinstance(module, nn.RNNBase) and not module.dropout:  # cuDNN passes no gradient through it otherwise
                module.train(mode)
        return self
