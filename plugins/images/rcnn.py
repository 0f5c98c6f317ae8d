"""Faster R-CNN (Ren et al. 2015) with a feature pyramid, from torchvision."""

import sys
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN, resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d, batched_nms

import zoo
from zoo_plugins.bases.detector import STRIDE, Detector
from zoo_plugins.loading.weight_files import fill, read_weights

_CHECKPOINT = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
_NAME = "fasterrcnn_resnet50_fpn"
_CLASSES, _POOLED_CELLS, _PROPOSALS, _OVERLAP = 91, 7 * 7, 300, 0.5


class FasterRcnn(Detector):
    """A region is the box head's last hidden layer for one proposal, as in bottom-up attention (Anderson et al. 2018).

    Each proposal takes the score and the refined box of its likeliest class, background aside. Of two boxes of one
    class that overlap by more than half, the weaker goes. The whole photo is always among the proposals.

    It keeps the photo's proportions, and gives the surest objects first, with no threshold. Photos go one at a time,
    since padding would change what is found. With frozen=false the features learn, but the layers that choose and place
    the boxes do not.
    """

    class Spec(Detector.Spec):
        weights: str | None = Field(default=None, description=f"A local state dict of torchvision's {_NAME}.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        backbone, self.width = (_tiny_backbone(), 24) if wiring.tiny else (_backbone(), 1024)
        self.network = FasterRCNN(
            backbone,
            rpn_anchor_generator=AnchorGenerator(((16,), (32,)), ((0.5, 1, 2),) * 2) if wiring.tiny else None,
            box_head=TwoMLPHead(backbone.out_channels * _POOLED_CELLS, self.width),
            box_predictor=FastRCNNPredictor(self.width, _CLASSES),
            rpn_post_nms_top_n_test=max(spec.regions, 20 if wiring.tiny else _PROPOSALS),
        ).eval()
        if wiring.pretrained:
            tensors = _download() if spec.weights is None else read_weights(spec.weights)
            fill(self.network, tensors, spec.weights or _CHECKPOINT.url, _NAME)
        # These two choose and place the regions, which no gradient passes through.
        self.network.rpn.requires_grad_(False)
        self.network.roi_heads.box_predictor.requires_grad_(False)
        self.source = _NAME

    def detect(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        height, width = pixels.shape[1:]
        padded, heads = F.pad(pixels, (0, -width % STRIDE, 0, -height % STRIDE))[None], self.network.roi_heads
        maps = self.network.backbone(padded)
        found = self.network.rpn(ImageList(padded, [(height, width)]), maps)[0][0].float()
        proposals = torch.cat([found, found.new_tensor([[0, 0, width, height]])])
        features = heads.box_head(heads.box_roi_pool(maps, [proposals], [tuple(padded.shape[2:])]))
        logits, shifts = heads.box_predictor(features.detach())
        scores, classes = logits.float().softmax(-1)[:, 1:].max(-1)
        boxes = heads.box_coder.decode(shifts.float(), [proposals])[:, 1:]  # [proposals,classes,4]
        boxes = boxes.take_along_dim(classes[:, None, None], dim=1)[:, 0] / proposals[-1, 2:].repeat(2)
        kept = batched_nms(boxes.clamp(0, 1), scores, classes, _OVERLAP)[: self.spec.regions]
        return features[kept], boxes[kept]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.network.eval()  # in training mode it would ask for true boxes; it has no dropout to lose
        return self


def _download() -> Any:
    with zoo.Checkpoint.fetching(f"the weights of {_NAME} from {_CHECKPOINT.url}", "weights=FILE"):
        try:
            return _CHECKPOINT.get_state_dict(progress=sys.stderr.isatty(), check_hash=True, weights_only=True)
        except RuntimeError as error:  # a wrong hash, or a damaged copy
            raise OSError(str(error)) from error


def _backbone() -> Any:
    # The checkpoint was trained with no epsilon in its batch norms.
    return resnet_fpn_backbone(backbone_name="resnet50", weights=None, norm_layer=partial(FrozenBatchNorm2d, eps=0.0))


def _tiny_backbone() -> Any:
    """A pyramid of one level: the boxes of a tiny photo are too small to be pooled from any higher one."""
    body = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1))
    return BackboneWithFPN(body, {"2": "0"}, [8], 8)
