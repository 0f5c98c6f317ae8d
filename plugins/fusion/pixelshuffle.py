"""The connector of SmolVLM (Marafioti et al. 2025) and nanoVLM."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.patches import PatchConnector


class PixelShuffle(PatchConnector):
    """Each block of r×r cells is concatenated row by row, and one matrix makes a token of it.

    A grid that r does not divide is padded with zeros, and a global token fills a block of its own.
    Regions that form no grid are taken r² at a time.
    """

    class Spec(PatchConnector.Spec):
        factor: int = Field(default=2, ge=1, le=64, description="r: a token holds r×r cells.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.projector = nn.Linear(spec.factor**2 * wiring.region_width, wiring.token_width, bias=False)
        nn.init.normal_(self.projector.weight, std=0.02)

    def connect(self, regions: zoo.Regions) -> zoo.Regions:
        patches, side = self.patches(regions), self.spec.factor
        places = self._blocks(patches)  # [N,r²]
        real = F.pad(patches.mask, (0, 1))[:, places]  # [B,N,r²]
        features, boxes = (F.pad(each, (0, 0, 0, 1))[:, places] for each in (patches.features, patches.boxes))
        boxes = torch.where(real[..., None], boxes, boxes[:, :, :1])
        return zoo.Regions(
            features=self.projector(features.flatten(2)),
            mask=real.any(2),
            boxes=torch.cat([boxes[..., :2].amin(2), boxes[..., 2:].amax(2)], dim=2),
            grid=patches.grid and (-(-patches.grid[0] // side), -(-patches.grid[1] // side)),
        )

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        return {"idefics3": {"whole": False}}

    def add_to(self, stock: zoo.StockModel) -> None:
        vision, factor = stock.config.vision_config, self.spec.factor
        side = vision.image_size // vision.patch_size
        if side % factor:
            reason = f"factor={factor} does not divide its {side}×{side} grid, and Idefics3 pads none"
            raise zoo.MisfitError(reason, "image", {"size": (side + -side % factor) * vision.patch_size})
        stock.config.scale_factor, stock.processor["image_seq_len"] = factor, (side // factor) ** 2
        # The projection has no bias, so any standardising goes into the norm before it.
        weights: dict[str, Any] = stock.weights
        norm = "model.vision_model.post_layernorm"
        weights[f"{norm}.weight"] = stock.matrix @ weights[f"{norm}.weight"]
        weights[f"{norm}.bias"] = stock.matrix @ weights[f"{norm}.bias"] + stock.offset
        weights["model.connector.modality_projection.proj"] = self.projector

    def _blocks(self, regions: zoo.Regions) -> Tensor:
        """Return the places of the regions in each block. The place after the last region stands for padding."""
        side, count = self.spec.factor, regions.mask.shape[1]
        places = torch.arange(count, device=regions.mask.device)
        if regions.grid is None:
            return F.pad(places, (0, -count % side**2), value=count).view(-1, side**2)
        (rows, columns), (whole, cells) = regions.grid, places.tensor_split([regions.global_tokens])
        cells = F.pad(cells.view(rows, columns), (0, -columns % side, 0, -rows % side), value=count)
        blocks = cells.unfold(0, side, side).unfold(1, side, side).reshape(-1, side**2)
        return torch.cat([whole[:, None].expand(-1, side**2), blocks])
