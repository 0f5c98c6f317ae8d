"""Writing the drawn shapes as files, so that every command can be tried without other data."""

from pathlib import Path

from zoo.data.shapes import shapes
from zoo.errors import ZooError
from zoo.files import visible, writing
from zoo.sheets import Sheet

_HEADER = ("image", "question", "answer", "answer_type")


def write_shapes(folder: Path, photos: int) -> dict[str, int]:
    """Write the tables and their photos into a new or empty folder, and return each table's number of rows."""
    with writing(folder):
        if folder.exists() and visible(folder):
            raise ZooError(f"{folder} is not empty, so the drawings were not written. Choose a new folder.")
        (folder / "images").mkdir(parents=True, exist_ok=True)
        tables: dict[str, list[tuple[str, ...]]] = {}
        for seed, (name, count) in enumerate({"train.csv": photos, "test.csv": max(photos // 4, 2)}.items()):
            data = shapes(count, seed)
            for photo in data.photos():
                photo.image().save(folder / "images" / f"{photo.id}.png")
            tables[name] = [(f"images/{e.photos[0].id}.png", e.question, e.answer, str(e.answer_type)) for e in data]
    phrases = (row for row in tables["train.csv"] if row[-1] == "phrase")
    tables["captions.csv"] = [
        (image, "Describe the image.", f"There is {phrase} on a pale background.", "caption")
        for image, _, phrase, _ in phrases
    ]
    for name, rows in tables.items():
        Sheet(_HEADER, rows).write_csv(folder / name)
    return {name: len(rows) for name, rows in tables.items()}
