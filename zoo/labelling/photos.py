"""Finding the photos of a folder, and passing over whatever else is there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zoo.errors import ZooError
from zoo.inference.predictor import Predictor
from zoo.labelling.cells import image_path
from zoo.parts.image_files import is_image
from zoo.parts.pdf import is_pdf, page_suffix, split_page
from zoo.parts.photo import Photo
from zoo.progress import progress_bar


def find_photos(folder: Path, out: Path) -> tuple[list[Path], dict[str, str]]:
    """Return the images and PDFs under `folder`, in order; and what else is there and not hidden, with what it is."""

    def refuse(error: OSError) -> None:
        raise ZooError(f"Cannot list {error.filename}: {error.strerror}.")

    if split_page(folder.name)[1] is not None:
        raise ZooError(f"A table of answers is about a folder or a whole PDF. For {folder}, leave out --out.")
    if is_pdf(folder) and os.path.isfile(folder):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return [folder.resolve()], {}
    found, others, own = [], {}, f"{out.resolve().with_suffix('')}."
    for parent, folders, names in os.walk(folder.resolve(), onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in folders if Path(parent, name).is_symlink()):
            others[str(path)] = f"{path} is a link to another folder, which is not followed."
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if is_image(path) or is_pdf(path):
                found.append(path)
            elif not str(path).startswith(own):
                others[str(path)] = f"{path} is no image."
    if not found:
        raise ZooError(f"There are no photos in {folder}.")
    return sorted(found), others


def sound_photos(
    predictor: Predictor, paths: Sequence[Path], home: Path, unreadable: dict[str, str]
) -> dict[str, Photo]:
    """Return each sound photo by its path in the table, and add the others to `unreadable`."""

    @contextmanager
    def passing_over(name: Path | Photo) -> Iterator[None]:
        try:
            yield
        except ZooError as error:
            unreadable[str(name)] = str(error)

    cells = {}
    with progress_bar("Checking photos", len(paths)) as advance:
        for path in paths:
            with passing_over(path):
                if not path.is_file():
                    raise ZooError(f"{path} is a broken link, or no ordinary file.")
                cell = image_path(path, home)
                for photo in Photo(path).pages(None):
                    with passing_over(photo):
                        predictor.check_photo(photo)
                        cells[cell + page_suffix(photo.page)] = photo
            advance(1)
    return cells
