"""From decoded pixels of any depth to the 8-bit RGB that a viewer shows."""

import numpy as np
from PIL import ExifTags, Image

from zoo.errors import ZooError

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
    """Values in 0..1 or 0..255 keep that scale. Others rarely fill their range (12 bits in 16), and are stretched."""
    if values.dtype == np.uint8:
        return values
    fractional = values.dtype.kind in "fb"
    values = values.astype(np.float32)
    finite = values[np.isfinite(values)]
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    if fractional and low == 0 and high <= 1:
        high = 1
    elif low == 0 and high <= 255 and (high > 127 or np.array_equal(finite, finite.round())):
        high = 255
    return rescaled(values, low, high)


def rescaled(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Linear from `black` to `white`, and clipped beyond them."""
    levels = (values - black) * (255 / max(white - black, 1e-12))
    return np.nan_to_num(levels.clip(0, 255)).round().astype(np.uint8)
