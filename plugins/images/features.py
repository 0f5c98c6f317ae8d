"""Precomputed bottom-up features (Anderson et al. 2018)."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

import zoo
from zoo_plugins.loading.bottom_up import BOTTOM_UP
from zoo_plugins.loading.feature_files import FeatureFiles, Line, read_regions
from zoo_plugins.paths import local_path

_RECORD = "features.json"
_TINY_WIDTH = 24


class Precomputed(zoo.ImageEncoder):
    """Looks a photo's regions up by its id, and never opens the photo.

    Given no path, the tiny form draws random regions that depend on the id alone.

    A file has no header, and one of these layouts. Boxes and features are float32 in base64.

        original: image_id, image_w, image_h, num_boxes, boxes, features
        LXMERT's: img_id, img_h, img_w, four columns of object and attribute labels, num_boxes, boxes, features

    A photo's id is by default its file's name without the suffix. 42 and COCO_val2014_000000000042 find each other, and
    where ids repeat, the first line wins. Lines may differ in their number of regions, and one with none gives a region
    of zeros. Files are indexed on first use, and read a line at a time.

    A saved model holds the path: to move the files, edit it in zoo.json. A file does not say which detector wrote it,
    so another's features of width 2,048 draw no warning from lxmert or vlbert.
    """

    traits = zoo.Traits(needs_pixels=False)
    source = BOTTOM_UP
    path_options = ("path",)

    class Spec(zoo.ImageEncoder.Spec):
        path: str | None = Field(
            default=None, description="A TSV file in the original layout or LXMERT's, or a folder of them. Required."
        )

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.files = None if spec.path is None else FeatureFiles(local_path(spec.path))
        if self.files is None and not wiring.tiny:
            raise zoo.ZooError("Say where the features are: features(path=FILE.tsv), or a folder of such files.")
        if self.files is None:
            self.width = _TINY_WIDTH
        elif wiring.folder is None:
            self.width = self.files.width()
        else:  # a saved model opens without its features, and needs them only to answer
            self.width = json.loads((wiring.folder / _RECORD).read_bytes())["width"]

    def check(self, photo: zoo.Photo) -> None:
        if self.files is not None:
            self._find(self.files, photo)

    def preprocess(self, photo: zoo.Photo) -> tuple[Tensor, Tensor]:
        """Features [R,D] and boxes [R,4]."""
        if self.files is None:
            features, boxes = _invent(photo)
        else:
            features, boxes = read_regions(self._find(self.files, photo), self.width)
        return torch.from_numpy(features), torch.from_numpy(boxes)

    def forward(self, inputs: Sequence[tuple[Tensor, Tensor]]) -> zoo.Regions:
        features, boxes = zip(*inputs, strict=True)
        return zoo.Regions.pad(features, boxes)

    def save(self, folder: Path) -> None:
        (folder / _RECORD).write_text(json.dumps({"width": self.width}), encoding="utf-8")

    def _find(self, files: FeatureFiles, photo: zoo.Photo) -> Line:
        names = [photo.id, Path(photo.id).stem, photo.source.stem if isinstance(photo.source, Path) else ""]
        for name in filter(None, names[:1] if photo.page else names):  # a page is not its whole file
            if line := files.find(name, self.width):
                return line
        if not photo.id:
            raise zoo.ZooError("Precomputed features are found by id. Give a file's name, or zoo.Photo(..., id=ID).")
        raise zoo.ZooError(
            f"{self.spec.path} has no features for the photo {photo.id}. Give features(path=...) a folder with every "
            "split's file, or use a detector, such as detr, which reads any photo."
        )


def _invent(photo: zoo.Photo) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(zlib.crc32((photo.id or photo.key).encode()))
    count = random.integers(3, 7)
    corners = np.sort(random.random((count, 2, 2), np.float32), axis=1)
    return random.standard_normal((count, _TINY_WIDTH), np.float32), corners.reshape(count, 4)
