"""The only files that the page knows: uploads, and previews of the samples, in one temporary folder."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.parts.photo import Photo
from zoo.web.errors import Refusal
from zoo.web.sampling import PREVIEW, Sample, thumbnail
from zoo.web.service import Service
from zoo.web.uploads import check_limits, from_base64, read_photos


class PageFiles:
    def __init__(self, folder: Path, samples: Sequence[Sample], service: Service) -> None:
        self.folder, self.upload_mb, self.budget = folder, service.upload_mb, service.budget
        self.samples = {folder / f"sample-{place}.jpg": sample for place, sample in enumerate(samples)}
        for path, sample in self.samples.items():
            sample.preview.save(path, quality=88)

    def own(self, name: Any) -> Path:
        """Judged by its text alone, so that a path from a client is never looked up. The folder holds no links."""
        if isinstance(name, str) and Path(name).is_relative_to(self.folder) and ".." not in Path(name).parts:
            return Path(name)
        raise Refusal(403, "Upload the photo itself. The server fetches no URL and opens no path.")

    def path(self, item: Any) -> Path:
        """Return the file of one item of Gradio's gallery. A program's `data:` URL becomes an upload."""
        match item:
            case {"image": {"path": str(name)}}:
                return self.own(name)
            case {"image": {"url": str(url)}} if url.startswith("data:"):
                content = from_base64(url)
                if not (path := self.folder / hashlib.sha256(content).hexdigest()).exists():
                    path.write_bytes(content)
                return path
        raise ZooError("Upload a photo or pick a sample first.")

    def check_limits(self, paths: Sequence[Path]) -> None:
        with _still_there():
            check_limits([0 if path in self.samples else path.stat().st_size for path in paths], self.upload_mb)

    def photo(self, path: Path) -> Photo:
        return self.samples[path].photo if path in self.samples else self._read(path)

    def small(self, path: Path, photo: Photo) -> Photo:
        """Return a small copy of the photo at `path`. A sample has one already."""
        return Photo(self.samples[path].preview if path in self.samples else thumbnail(photo, PREVIEW))

    def preview(self, name: str) -> bytes:
        """What the models see, as a JPEG: a browser shows no TIFF, and would run an SVG's scripts."""
        stream = io.BytesIO()
        thumbnail(self._read(self.own(name)), PREVIEW).save(stream, "JPEG", quality=88)
        return stream.getvalue()

    def _read(self, path: Path) -> Photo:
        with _still_there():
            content = path.read_bytes()
        return read_photos([content], self.upload_mb, self.budget, [path.stem])[0]


@contextmanager
def _still_there() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ZooError("The server no longer has that photo. Upload it again.") from error
