"""From decoded pixels of any depth to the 8-bit RGB that a viewer shows."""

import numpy as np
from PIL import ExifTags, Image

from zoo.errors import ZooError

DECODING_VERSION = 2
"""Raise it whenever some file decodes to other pixels than before, so that its cached features are not used."""

# ImageOps.exif_transpose does the same, but also rewrites the other tags, and fails on a camera's faulty one.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_WHITE_IS_ZERO = 0
_FEW_LEVELS = 16 / 255
_MARKERS, _HOT_SHARE = 4, 0.005


def as_seen(image: Image.Image) -> Image.Image:
    """Upright, in 8-bit RGB, with transparency over white."""
    image.load()  # a TIFF turns itself as it loads, and drops its tag
    tags = image.getexif()
    if (orientation := tags.get(ExifTags.Base.Orientation)) in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if image.mode.startswith(("I", "F")):
        levels = eight_bit(np.asarray(image))
        # Pillow obeys this tag only up to 8 bits.
        inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
        image = Image.fromarray(255 - levels if inverted else levels)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    seen = image.convert("RGB")
    seen.info = {}  # or the tag would turn it again, if it were used as a photo
    return seen


def from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = array.transpose(1, 2, 0)  # torch's channels-first layout
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ZooError(f"An array of shape {array.shape} is not a photo: give [H,W], [H,W,3] or [H,W,4].")
    return Image.fromarray(eight_bit(array))


def eight_bit(values: np.ndarray) -> np.ndarray:
    """Scale values of any depth to 0..255.

    An ordinary picture in 0..1 or 0..255 keeps that scale. Any other is stretched over its `usual_values`,
    from zero unless that would waste over half the levels.
    """
    if values.dtype == np.uint8:
        return values
    usual = usual_values(values)
    low, high = float(usual[0]), float(usual[-1])
    if values.dtype.kind in "fb" and low >= 0 and high <= 1 and (high - low >= _FEW_LEVELS or _whole(usual * 255)):
        return rescaled(values, 0, 1)
    if low >= 0 and high <= 255 and (_whole(usual) or (high > 1 and ((values > 127) & (values <= 255)).any())):
        return rescaled(values, 0, 255)
    if low == high:
        return rescaled(values, 0, max(high, 1))
    return rescaled(values, 0 if 0 < low <= high / 2 else low, high)


def usual_values(values: np.ndarray) -> np.ndarray:
    """List the distinct values in order, without NaN, infinities, no-data markers and hot pixels. It is never empty.

    The bulk is what remains without a few outermost values, however many pixels have them, and then without the
    outermost few pixels. A value is unusual if it lies several times the bulk's own width away from it.
    """
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    levels = levels.astype(np.float64)
    if len(levels) < 3:
        return levels if len(levels) else np.zeros(1)
    spare = min(_MARKERS, len(levels) // 3)
    start = int(np.argmin(levels[-spare - 1 :] / 2 - levels[: spare + 1] / 2))  # the narrowest run without them
    total = counts[start : start + len(levels) - spare].cumsum()
    first, last = start + total.searchsorted([_HOT_SHARE * total[-1], (1 - _HOT_SHARE) * total[-1]])
    if first == last:  # a few marks on one background are the picture
        first, last = start, start + len(total) - 1
    # The fewer levels the bulk has, the less it loses by sharing the range.
    reach = float(levels[last] - levels[first]) * max(2, 256 / int(last - first + 1))
    return levels[(levels >= levels[first] - reach) & (levels <= levels[last] + reach)]


def rescaled(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255, linearly, and clip beyond them. NaN is black."""
    levels = values.astype(np.float64).clip(black, white)
    levels -= black
    levels *= 255 / (white - black or 1)
    return np.nan_to_num(levels, copy=False).round().astype(np.uint8)


def _whole(values: np.ndarray) -> bool:
    return np.allclose(values, values.round(), rtol=1e-5, atol=0)
