"""How alike two photos look: roughly by their sketches, which are a few bytes each, and closely by their pixels."""

import hashlib
import math

import imagehash
import numpy as np
from PIL import Image, ImageChops

from zoo.parts.photo import Photo

# Saved models hold sketches, so one that is made differently must still match them.
SKETCH = np.dtype([("pixels", "<u8"), ("area", "<u4"), ("reduced", "?"), ("hash", "<u8", 4), ("colours", "u1", 34)])
"""A hash of the decoded pixels; how many the photo has; whether it was decoded at a reduced size; its pHash;
and its mean brightness on a 4×4 grid and colour on a 3×3 one. The last two are zero for a plain picture."""

_SIDE = 64
_PLAIN_PIXELS, _PLAIN_LEVELS = 50, 8
# Most frequencies of a symmetric drawing are zero, so noise would set their bits. A faint fixed pattern does instead.
_DITHER = np.frombuffer(hashlib.shake_128(b"").digest(_SIDE**2), np.uint8).reshape(_SIDE, _SIDE) / 16 - 8
_ORDERS, _WINDOW = 48, 4
_LOW_FREQUENCIES = np.uint64(0x00FF00FF00FF00FF)
_CLOSE_SIDE = 200
_LEVELS, _CONTRAST_SHARE = 14, 0.2
_BILINEAR = Image.Resampling.BILINEAR


def sketch(photo: Photo) -> bytes:
    image, area = photo.preview(2 * _SIDE)
    record = np.zeros((), SKETCH)
    record["pixels"], record["area"] = np.frombuffer(pixel_hash(image), "<u8")[0], area
    record["reduced"] = image.width * image.height < area
    small = image.resize((_SIDE, _SIDE), _BILINEAR, reducing_gap=4).convert("YCbCr")
    if not _is_plain(small, area):
        grey, blue, red = small.split()
        dithered = Image.fromarray((np.asarray(grey) * (239 / 255) + 8 + _DITHER).round().astype(np.uint8))
        record["hash"] = np.packbits(imagehash.phash(dithered, 16).hash).view("<u8")
        grids = (band.resize((n, n), Image.Resampling.BOX) for band, n in ((grey, 4), (blue, 3), (red, 3)))
        record["colours"] = list(b"".join(grid.tobytes() for grid in grids))
    return record.tobytes()


def pixel_hash(image: Image.Image) -> bytes:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()[:8]


def has_detail(sketches: np.ndarray) -> np.ndarray:
    return np.count_nonzero(sketches["hash"], axis=1) > 0


def alike_pairs(sketches: np.ndarray, sides: np.ndarray | None = None) -> np.ndarray:
    """Find pairs of sketches that may be of one photo, as [pairs, 2] indices with the closest pair first.

    The sketches are sorted by several samples of their hashes' bits, and each is compared with the few that follow
    it (Charikar 2002). Buckets of equal bits would grow with the number of look-alikes; this work for each does not.

    Args:
        sides: A label for each sketch. Only those whose labels differ are paired.
    """
    sides = np.arange(len(sketches)) if sides is None else sides
    detailed = np.flatnonzero(has_detail(sketches))
    bits = np.unpackbits(np.ascontiguousarray(sketches["hash"][detailed]).view(np.uint8), axis=1)
    colours = sketches["colours"][detailed].astype(np.float32)
    chance, found = np.random.default_rng(0), []
    for _ in range(_ORDERS):
        sample = np.packbits(bits.take(chance.permutation(256)[:32], axis=1), axis=1).view(">u4")[:, 0]
        order = detailed[np.lexsort((colours @ chance.random(colours.shape[1], np.float32), sample))]
        ordered, labels = sketches[order], sides[order]
        distances = np.full((_WINDOW, len(order)), np.inf)
        for step in range(1, _WINDOW + 1):
            apart = _distances(ordered[:-step], ordered[step:])
            distances[step - 1, :-step] = np.where(labels[:-step] != labels[step:], apart, np.inf)
        first = np.flatnonzero(np.isfinite(distances.min(axis=0)))
        pairs = np.sort([order[first], order[first + 1 + distances.argmin(axis=0)[first]]], axis=0)
        found.append(pairs[0] * len(sketches) + pairs[1])
    a, b = np.divmod(np.unique(np.concatenate(found)), max(len(sketches), 1))
    return np.stack([a, b], axis=1)[np.argsort(_distances(sketches[a], sketches[b]), kind="stable")]


def look_the_same(a: Photo, b: Photo) -> bool:
    """Say whether no spot differs by more than compression explains, or resampling too if the sizes differ."""
    (first, first_area), (second, second_area) = a.preview(2 * _CLOSE_SIDE), b.preview(2 * _CLOSE_SIDE)
    smaller, area = (first, first_area) if first_area <= second_area else (second, second_area)
    scale = min(math.sqrt(area) / 4, _CLOSE_SIDE) / math.sqrt(smaller.width * smaller.height)
    size = math.ceil(smaller.width * scale), math.ceil(smaller.height * scale)
    one, other = (image.resize(size, _BILINEAR).convert("YCbCr") for image in (first, second))
    share = 0 if first_area == second_area else _CONTRAST_SHARE  # resampling can move an edge by part of a pixel
    for a_band, b_band, step in zip(one.split(), other.split(), (1, 2, 2), strict=True):  # codecs halve the colour
        difference = ImageChops.difference(a_band.reduce(step), b_band.reduce(step))
        if np.asarray(difference).max() > _LEVELS + share * np.ptp(np.asarray(a_band)):
            return False
    return True


def _is_plain(small: Image.Image, area: int) -> bool:
    """Say whether a picture is nearly one colour. Compression shifts a shade, so its copies look like other ones."""
    cells = np.asarray(small, np.int16).reshape(-1, 3).T
    marked = (np.abs(cells - np.median(cells, axis=1, keepdims=True)) > _PLAIN_LEVELS).any(axis=0)
    return bool(marked.mean() * area < _PLAIN_PIXELS)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Measure each pair, as infinite if it is too far apart for copies. A small copy has lost more, so gets leeway."""
    side = np.sqrt(np.minimum(a["area"], b["area"])).clip(16, 256)
    differing = a["hash"] ^ b["hash"]
    # In a blurred picture the high frequencies are noise, so agreement in the lowest earns leeway too.
    coarse = np.bitwise_count(differing[:, :2] & _LOW_FREQUENCIES).sum(axis=1) <= 4
    bits = np.bitwise_count(differing).sum(axis=1) / np.minimum(24 + 16 * coarse + 1500 / side, 80)
    near = np.flatnonzero(bits <= 1)
    one, other = a["colours"][near], b["colours"][near]
    levels = (np.maximum(one, other) - np.minimum(one, other)).max(axis=1) / (4 + 150 / side[near])
    distances = np.full(len(a), np.inf)
    distances[near] = np.where(levels <= 1, bits[near] + levels, np.inf)
    return distances
