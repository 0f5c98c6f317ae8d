"""Pictures of where a model looked: a panel for each word, over the upright photo."""

import base64
import io
import textwrap
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps

from zoo.inference.attention_maps import Attention

MOST_PANELS = 40
MOST_BOXES = 4
_PANEL, _GAP, _CAPTION = 280, 10, 34  # in pixels
_INK, _MUTED, _ACCENT, _BOX = "#1c2430", "#5d6878", "#2f6db5", "#ffd23f"
_SAMPLES = 32
_SHADE = 0.3  # the brightness of what got no attention


def figure(attention: Attention, question: str, answer: str) -> Image.Image:
    """Draw a question and its answer above their panels."""
    sheet = panels(attention)
    heading = _heading(question, answer, attention.note, max(2 * _PANEL, sheet.width))
    return ImageOps.expand(stack([heading, sheet]), (_GAP, 0, _GAP, _GAP), "white")


def stack(pictures: Sequence[Image.Image]) -> Image.Image:
    whole = Image.new("RGB", (max(each.width for each in pictures), sum(each.height for each in pictures)), "white")
    for picture, top in zip(pictures, accumulate((each.height for each in pictures), initial=0), strict=False):
        whole.paste(picture, (0, top))
    return whole


def side_by_side(pictures: Sequence[Image.Image], side: int | None = None) -> Image.Image:
    """Set pictures in rows of four, each scaled to `side` pixels at most. A single picture is returned as it is."""
    if len(pictures) == 1:
        return pictures[0]
    pictures = [_scaled(each, side) if side else each for each in pictures]
    width, height = (max(sides) + _GAP // 2 for sides in zip(*(each.size for each in pictures), strict=True))
    whole = Image.new("RGB", (min(4, len(pictures)) * width, -(-len(pictures) // 4) * height), "white")
    for place, picture in enumerate(pictures):
        whole.paste(picture, (place % 4 * width, place // 4 * height))
    return whole


def panels(attention: Attention, *, columns: int = 4, side: int = _PANEL) -> Image.Image:
    """Draw the photos and then each label's map over each, in rows. Of too many labels the last are kept."""
    images = [_scaled(each.image(), side) for each in attention.photos]
    photo, columns = side_by_side(images), max(1, columns // len(images))
    left_out = max(0, len(attention.labels) - max(2, MOST_PANELS // len(images)) + 1)
    cells = [(photo, f"{left_out} earlier not shown" if left_out else "", _MUTED)]
    for label, role, weights in list(zip(attention.labels, attention.roles, attention.weights, strict=True))[left_out:]:
        panel = side_by_side([_panel(image, weights, attention, place) for place, image in enumerate(images)])
        cells.append((panel, f"→ {label}", _ACCENT) if role == "answer" else (panel, label, _INK))
    rows = -(-len(cells) // columns)
    columns = -(-len(cells) // rows)  # five panels look better as three and two than as four and one
    width, height = max(photo.width, side // 2), photo.height + _CAPTION
    sheet = Image.new("RGB", (columns * (width + _GAP) - _GAP, rows * height), "white")
    pen, font = ImageDraw.Draw(sheet), _font(18)
    for place, (panel, label, colour) in enumerate(cells):
        left, top = place % columns * (width + _GAP), place // columns * height
        sheet.paste(panel, (left + (width - photo.width) // 2, top))
        pen.text((left + width / 2, top + photo.height + 5), _fit(label, font, width), colour, font, anchor="ma")
    return sheet


def as_data_uri(picture: Image.Image) -> str:
    """Encode a picture as a JPEG data URI, for the `src` of an `<img>`."""
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()


def _scaled(image: Image.Image, side: int) -> Image.Image:
    scale = side / max(image.size)
    return image.resize([max(1, round(length * scale)) for length in image.size], Image.Resampling.LANCZOS)


def _panel(photo: Image.Image, weights: np.ndarray, attention: Attention, place: int) -> Image.Image:
    """Draw one photo's part of a map. It is as bright, beside the other photos', as its strongest region is."""
    own = attention.photo_index == place if attention.photos[1:] else slice(None)
    peak = float(_relative(weights)[own].max())
    weights, boxes = weights[own], attention.boxes[own]
    if attention.grid:
        count = attention.grid[0] * attention.grid[1]
        return _heat_map(photo, weights[-count:].reshape(attention.grid), boxes[-count:], peak)
    if (density := _density(weights, boxes)) is not None:
        return _heat_map(photo, density, np.array([[0.0, 0.0, 1.0, 1.0]]), peak)
    return _boxes(photo, weights, boxes, peak)


def _density(weights: np.ndarray, boxes: np.ndarray) -> np.ndarray | None:
    """Return a map of weight per unit of area if the boxes are small patches, such as tiles; otherwise None."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    patches = (areas > 0) & (areas < 0.99)
    if patches.sum() < 9 or areas[patches].max() > 1 / 8:
        return None
    centres = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    left, top, right, bottom = boxes[patches].T[..., None]
    across, down = (left <= centres) & (centres <= right), (top <= centres) & (centres <= bottom)
    return np.asarray((down * (weights[patches] / areas[patches])[:, None]).T @ across, np.float32)


def _heat_map(photo: Image.Image, weights: np.ndarray, boxes: np.ndarray, peak: float) -> Image.Image:
    """Draw weights [rows,columns] over the part of the photo that their cells cover."""
    left, top, right, bottom = _pixels(np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)]), photo)
    spread = Image.fromarray(peak * _relative(weights)).resize((right - left, bottom - top), Image.Resampling.BICUBIC)
    heat = np.zeros((photo.height, photo.width), np.float32)
    heat[top:bottom, left:right] = np.asarray(spread).clip(0, 1)
    # On grey, so that the photo's own colours cannot be taken for attention.
    grey = np.asarray(ImageOps.grayscale(photo), np.float32)[..., None] * 0.7
    colours, opacity = colormaps["inferno"](0.15 + 0.8 * heat)[..., :3] * 255, 0.15 + 0.6 * heat[..., None] ** 0.7
    return Image.fromarray((grey * (1 - opacity) + colours * opacity).astype(np.uint8))


def _boxes(photo: Image.Image, weights: np.ndarray, boxes: np.ndarray, peak: float) -> Image.Image:
    """Light and outline the heaviest regions by their weight, and label each with its share."""
    strengths, light = peak * _relative(weights), np.zeros((photo.height, photo.width, 1), np.float32)
    heaviest = [place for place in np.argsort(weights)[-MOST_BOXES:] if strengths[place] >= 0.2]
    for place in heaviest:
        left, top, right, bottom = _pixels(boxes[place], photo)
        light[top:bottom, left:right] = strengths[place]
    panel = Image.fromarray((np.asarray(photo) * (_SHADE + (1 - _SHADE) * light)).astype(np.uint8))
    pen, font = ImageDraw.Draw(panel), _font(12)
    for place in heaviest:
        left, top, right, bottom = _pixels(boxes[place], photo)
        colour, share = _BOX if place == heaviest[-1] else "white", f" {weights[place]:.0%} "
        pen.rectangle((left, top, right - 1, bottom - 1), outline=colour, width=max(1, round(3 * strengths[place])))
        length = font.getlength(share)
        left, top = min(left, int(photo.width - length)), min(top, photo.height - 15)
        pen.rectangle((left, top, left + length, top + 14), fill=colour)
        pen.text((left, top), share, _INK, font)
    return panel


def _heading(question: str, answer: str, note: str, width: int) -> Image.Image:
    texts = [(question, 22, _INK), (answer, 22, _ACCENT), (note, 15, _MUTED)]
    lines = [
        (line, size, colour)
        for text, size, colour in texts
        for line in textwrap.wrap(text, int(width / size / 0.6), max_lines=3, placeholder="…")
    ]
    strip = Image.new("RGB", (width, sum(size + 8 for _, size, _ in lines) + 2 * _GAP), "white")
    pen, top = ImageDraw.Draw(strip), _GAP + 2
    for line, size, colour in lines:
        pen.text((0, top), _fit(line, _font(size), width), colour, _font(size))
        top += size + 8
    return strip


def _relative(weights: np.ndarray) -> np.ndarray:
    weights = np.nan_to_num(weights.astype(np.float32))
    return weights / max(float(weights.max()), 1e-12)


def _pixels(box: np.ndarray, photo: Image.Image) -> tuple[int, int, int, int]:
    """Convert a box in 0..1 to pixels inside the photo, at least one wide and high."""
    left, top, right, bottom = (round(float(edge)) for edge in box.clip(0, 1) * (photo.size * 2))
    left, top = min(left, photo.width - 1), min(top, photo.height - 1)
    return left, top, max(right, left + 1), max(bottom, top + 1)


def _fit(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text[:200])
    while font.getlength(text) > width:
        text = text[:-2] + "…"
    return text


def _font(size: int) -> ImageFont.FreeTypeFont:
    # matplotlib brings this font to every system, and it covers far more scripts than Pillow's own.
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
