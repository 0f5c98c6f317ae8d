"""`zoo.build`: from a name to a model."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from zoo.catalog.entry import SLOTS
from zoo.files import PathLike
from zoo.model.model import Model
from zoo.model.opening import placed
from zoo.model.starting import Starts
from zoo.network.assembly import anchored, assemble
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.network.compatibility import require_compatible
from zoo.network.devices import pick_device
from zoo.parts.part import Wiring


def build(
    name: str,
    *,
    pretrained: bool = True,
    tiny: bool = False,
    device: str | torch.device = "auto",
    start_from: Mapping[str, PathLike] | None = None,
) -> Model:
    """Build a model from four parts or a recipe's name.

    A name follows this grammar. Words and keys ignore letter case, and values keep it. Quote a value that holds a comma
    or a parenthesis, and double a quote inside it. `none` unsets an option that does not take text.

        name = recipe | slot "+" part "+" slot "+" part
        slot = part { "&" part }
        part = [ plugin ":" ] word [ "(" key "=" value { "," key "=" value } ")" ]

    Towers that `&` joins each preprocess the photo as they would alone. They must agree on `frozen`, `pretrained` and
    `standardise`, and the boxes are the first one's. `standardise` takes its statistics from up to 1,024 training rows,
    and keeps them when the model is fine-tuned.

    Args:
        name: Such as "vgg11+gpt2+coattn(heads=2)+genhead", or "vggpt2".
        pretrained: Start from pretrained weights. A part's own `pretrained` option wins.
        tiny: Build every part's tiny form, which has random weights and downloads nothing.
        device: "auto" picks CUDA, MPS or the CPU.
        start_from: For some slots, a saved model or run whose weights and vocabulary the part starts from.
    """
    blueprint = Blueprint.of(name)
    require_compatible(blueprint)
    target = pick_device(device)
    starts = Starts(start_from or {}, blueprint, tiny)
    blueprint = anchored(starts.blueprint.tiny() if tiny else starts.blueprint)

    def start(choice: Choice) -> Wiring:
        wanted = pretrained if choice.spec.pretrained is None else choice.spec.pretrained
        wiring = starts.wiring(choice.entry.kind) or Wiring(tiny=tiny, pretrained=wanted and not tiny)
        return replace(wiring, device=target)

    for choice in blueprint:
        choice.part_class.preflight(choice.spec, start(choice))
    model = Model(blueprint, assemble(blueprint, start, starts.fill))
    starts.finish(model)
    model.trained |= model.inherited == set(SLOTS) and _as_paired(model).comes_trained
    return placed(model, target)


def _as_paired(model: Model) -> Blueprint:
    """Spell the image encoder's checkpoint as the text model's, where the two are known to belong together."""
    image, source = model.blueprint.image, getattr(model.text.spec, "model", None)
    if not (model.text.paired and hasattr(image.spec, "model")):
        return model.blueprint
    return model.blueprint.having(replace(image, spec=image.spec.model_copy(update={"model": source})))


def outline(name: str, *, tiny: bool = False) -> Model:
    """The model's shapes alone. It fetches configurations and tokenizers, but no weights, and holds none."""
    blueprint = Blueprint.of(name)
    require_compatible(blueprint)
    blueprint = blueprint.tiny() if tiny else blueprint
    with torch.device("meta"):
        return Model(blueprint, assemble(blueprint, lambda choice: Wiring(tiny=tiny)))
