"""What an image encoder gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo.docstrings import documented

Projection = Callable[[Tensor], Tensor]


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Regions:
    """Holds a batch's image features: a vector and a box for each region of each photo."""

    features: Tensor
    """[B,R,D], a vector for each region."""
    mask: Tensor
    """[B,R], true where real. Each row has at least one real region."""
    boxes: Tensor
    """[B,R,4]: left, top, right and bottom, in 0..1 of the original, upright photo."""
    grid: tuple[int, int] | None = None
    """Rows and columns, if the last regions are the cells of a grid, row by row."""
    extras: Mapping[str, Tensor] = field(default_factory=dict)
    """Whatever else the encoder's own text model needs of each photo, by name: [B,n,...], padded with zeros.

    With a `photo_index` they are [B,P,n,...], for each of a row's photos.
    """
    photo_index: Tensor | None = None
    """[B,R], unless each row has one photo: which of its row's photos a region is from, or -1 for none.

    A row's regions are then its photos' end to end, with no `grid`. A row without a photo has one region of zeros.
    """
    is_global: Tensor | None = None
    """[B,R], with a `photo_index`: true for a region that stands for its whole photo."""

    # Not arguments, so that `dataclasses.replace` gives rewritten regions, whose rows may all differ, nothing shared.
    _shared: "tuple[Regions, Tensor] | None" = field(default=None, init=False, repr=False)
    _projections: dict[Projection, Tensor] = field(default_factory=dict, init=False, repr=False)

    @property
    def photos(self) -> "Regions":
        """Return the regions with one row for each photo, where several rows ask about the same one.

        After `dataclasses.replace`, every row counts as its own photo.
        """
        return self if self._shared is None else self._shared[0]

    @property
    def photo_of_row(self) -> Tensor:
        """Return each row's index [B] in `photos`."""
        return self._shared[1] if self._shared else torch.arange(self.mask.shape[0], device=self.mask.device)

    @property
    def global_tokens(self) -> int:
        """Count the regions before the grid's cells that stand for the whole picture, such as a class token."""
        return self.mask.shape[1] - self.grid[0] * self.grid[1] if self.grid else 0

    def whole(self) -> Tensor:
        """Return a vector [B,D] for each row: its global token, the mean of several, or else its regions' mean."""
        if self.global_tokens:
            return self.features[:, 0]
        chosen = self.mask
        if self.is_global is not None:
            chosen = torch.where(self.is_global.any(1, keepdim=True), self.is_global, chosen)
        return self.features.masked_fill(~chosen[..., None], 0).sum(1) / chosen.sum(1, keepdim=True)

    @classmethod
    def pad(
        cls,
        features: Sequence[Tensor],
        boxes: Sequence[Tensor],
        grid: tuple[int, int] | None = None,
        extras: Sequence[Mapping[str, Tensor]] = ({},),
    ) -> "Regions":
        """Batch photos with any number of regions each: features [R,D], boxes [R,4] and extras [n,...]."""
        real = [torch.ones(len(row), dtype=torch.bool, device=row.device) for row in features]
        return cls(
            features=pad_sequence(list(features), batch_first=True),
            mask=pad_sequence(real, batch_first=True),
            boxes=pad_sequence(list(boxes), batch_first=True),
            grid=grid,
            extras={name: pad_sequence([row[name] for row in extras], batch_first=True) for name in extras[0]},
        )

    def project(self, layer: Projection) -> Tensor:
        """Return `layer(features)`, computed once for each photo, however many questions, beams and steps use it.

        Pass a module or a method: the result is remembered under `layer`, and a lambda is new every time.
        """
        if self.photos is not self:
            return self.photos.project(layer).index_select(0, self.photo_of_row)
        if layer not in self._projections:
            self._projections[layer] = layer(self.features)
        return self._projections[layer]

    def attend(self, attention: Tensor, values: Tensor | None = None) -> Tensor:
        """Sum the features, or other values [B,R,D], by attention [B,...,R]. Gives [B,...,D]."""
        values = self.features if values is None else values
        sums = attention.reshape(values.shape[0], -1, values.shape[1]) @ values
        return sums.view(*attention.shape[:-1], -1)

    def select_rows(self, rows: Tensor) -> "Regions":
        """Return the rows with these indices, which may repeat. Rows of one photo share the work of `project`."""
        selected = replace(
            self,
            features=self.features.index_select(0, rows),
            mask=self.mask.index_select(0, rows),
            boxes=self.boxes.index_select(0, rows),
            extras={name: values.index_select(0, rows) for name, values in self.extras.items()},
            photo_index=None if self.photo_index is None else self.photo_index[rows],
            is_global=None if self.is_global is None else self.is_global[rows],
        )
        object.__setattr__(selected, "_shared", (self.photos, self.photo_of_row[rows]))
        return selected
