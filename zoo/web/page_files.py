"""The only files that the page knows: uploads, and previews of the samples, in one temporary folder."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.parts.photo import Photo
from zoo.web.errors import Refusal
from zoo.web.sampling import PREVIEW, Sample, thumbnail
from zoo.web.uploads import read_photo


class PageFiles:
    def __init__(self, folder: Path, samples: Sequence[Sample], upload_mb: int) -> None:
        self.folder, self.upload_mb = folder, upload_mb
        self.samples = {folder / f"sample-{place}.jpg": sample for place, sample in enumerate(samples)}
        for path, sample in self.samples.items():
            sample.preview.save(path, quality=88)

    def own(self, name: Any) -> Path:
        """Judged by its text alone, so that a path from a client is never looked up. The folder holds no links."""
        if isinstance(name, str) and Path(name).is_relative_to(self.folder) and ".." not in Path(name).parts:
            return Path(name)
        raise Refusal(403, "Upload the photo itself. The server fetches no URL and opens no path.")

    def photo(self, value: dict[str, Any] | None) -> Photo:
        """From the value of Gradio's image control."""
        if not value:
            raise ZooError("Upload a photo or pick a sample first.")
        if (url := value.get("url") or "").startswith("data:"):
            return read_photo(url, self.upload_mb)
        path = self.own(value.get("path"))
        return self.samples[path].photo if path in self.samples else self._read(path)

    def preview(self, name: str) -> bytes:
        """What the models see, as a JPEG: a browser shows no TIFF, and would run an SVG's scripts."""
        stream = io.BytesIO()
        thumbnail(self._read(self.own(name)), PREVIEW).save(stream, "JPEG", quality=88)
        return stream.getvalue()

    def _read(self, path: Path) -> Photo:
        try:
            content = path.read_bytes()
        except (OSError, ValueError) as error:
            raise ZooError("The server no longer has that photo. Upload it again.") from error
        return read_photo(content, self.upload_mb, path.stem)
