"""DETR (Carion et al. 2020)."""

from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

import zoo
from zoo_plugins.bases.detector import Detector


class Detr(Detector):
    """A region is the decoder's last state for one object query, with the box that it predicts.

    The queries are ranked by the probability of their likeliest class, "no object" aside.

    It keeps the photo's proportions, and gives the surest objects first, with no threshold. Photos go one at a time,
    since padding would change what is found. With frozen=false the features learn, but the layers that choose and place
    the boxes do not.
    """

    class Spec(Detector.Spec):
        model: str = Field(default="facebook/detr-resnet-50", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        config = checkpoint.config(_tiny_config())
        if config.model_type != "detr":
            raise zoo.ZooError(f"{spec.model} is a {config.model_type} model, not a DETR.")
        self.network = checkpoint.network(DetrForObjectDetection, config)
        # These two choose and place the regions, which no gradient passes through.
        self.network.class_labels_classifier.requires_grad_(False)
        self.network.bbox_predictor.requires_grad_(False)
        # The decoder starts from zeros, so its first self-attention gives the values' bias whatever these hold.
        first = self.network.model.decoder.layers[0].self_attn
        for weight in (first.q_proj.weight, first.k_proj.weight, first.v_proj.weight):
            weight.requires_grad_(False)
        self.width, self.source, self.revision = config.d_model, spec.model, checkpoint.revision

    def detect(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(pixel_values=pixels[None])
        scores = output.logits[0].float().softmax(-1)[:, :-1].amax(-1)
        kept = scores.argsort(descending=True, stable=True)[: self.spec.regions]
        centres, sides = output.pred_boxes[0, kept].float().chunk(2, dim=-1)
        return output.last_hidden_state[0, kept], torch.cat([centres - sides / 2, centres + sides / 2], dim=-1)

    def save(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)


def _tiny_config() -> Any:
    return DetrConfig(
        backbone_config=ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic", out_features=["stage2"]
        ),
        d_model=24,
        num_queries=10,
        encoder_layers=1,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=48,
        decoder_ffn_dim=48,
        dropout=0.0,
        init_std=0.3,  # at 0.02, every query would give nearly the same state
    )
