"""Several image encoders as one, as `siglip&dinov2` names them (Karamcheti et al. 2024)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from pydantic import Field, SerializeAsAny
from torch import Tensor, nn

from zoo.parts.grid import GridEncoder, pooled_cells, regions_of
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part, Wiring
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions


class Towers(ImageEncoder):
    """Each tower preprocesses as it would alone. Their grids are pooled to the coarsest, and their channels joined.

    If any tower has a global token, so has the result, in which the mean of its cells stands for a tower without one.
    """

    class Spec(ImageEncoder.Spec):
        towers: tuple[SerializeAsAny[GridEncoder.Spec], ...] = Field(description="Each tower's own options.")
        classes: tuple[type[GridEncoder], ...] = Field(exclude=True)

    def __init__(self, spec: Spec, wiring: Wiring) -> None:
        super().__init__(spec, wiring)
        members = enumerate(zip(spec.classes, spec.towers, strict=True))
        towers = [part_class(own, inner_wiring(wiring, "towers", place)) for place, (part_class, own) in members]
        self.towers = cast(Sequence[GridEncoder], nn.ModuleList(towers))
        self.width, self.source = sum(each.width for each in towers), "&".join(each.source for each in towers)
        self.lossless = any(each.lossless for each in towers)
        if all(each.revision for each in towers):
            self.revision = "&".join(str(each.revision) for each in towers)

    def preprocess(self, photo: Photo) -> tuple[Any, ...]:
        return tuple(tower.preprocess(photo) for tower in self.towers)

    def forward(self, inputs: Sequence[tuple[Any, ...]]) -> Regions:
        return self.join([tower([each[place] for each in inputs]) for place, tower in enumerate(self.towers)])

    @staticmethod
    def join(seen: Sequence[Any]) -> Regions:
        """Join the towers' own regions."""
        rows, columns = map(min, zip(*(each.grid for each in seen), strict=True))
        wholes = int(any(each.global_tokens for each in seen))
        features = [
            torch.cat([_whole(each)[:, :wholes], pooled_cells(each.features, each.grid, (rows, columns))], dim=1)
            for each in seen
        ]
        boxes = seen[0].boxes
        return regions_of(
            torch.cat(features, dim=2), (rows, columns), torch.cat([boxes[..., :2].amin(1), boxes[..., 2:].amax(1)], 1)
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return (weight for tower in self.towers for weight in tower.pretrained_parameters())

    def save(self, folder: Path) -> None:
        save_each(self.towers, folder)


def towers_of(image: ImageEncoder) -> list[Any]:
    """List an image encoder's towers, or else itself."""
    return list(image.towers) if isinstance(image, Towers) else [image]


def save_each(parts: Iterable[Part], folder: Path) -> None:
    """Save each of several joined parts in a folder of its own, which `inner_wiring` finds again."""
    for place, part in enumerate(parts):
        (folder / str(place)).mkdir()
        part.save(folder / str(place))


def _whole(regions: Regions) -> Tensor:
    return regions.features[:, : regions.global_tokens or None].mean(1, keepdim=True)


def inner_wiring(wiring: Wiring, attribute: str, place: int) -> Wiring:
    """Return the wiring of one of the joined parts that a part holds in the list `attribute`."""
    prefix, saved = f"{attribute}.{place}.", wiring.saved
    return replace(
        wiring,
        folder=wiring.folder and wiring.folder / str(place),
        revision=wiring.revision and wiring.revision.split("&")[place],
        saved=saved and {name.removeprefix(prefix): each for name, each in saved.items() if name.startswith(prefix)},
    )
