"""Writing a model as one folder, whole or not at all."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from torch import Tensor

from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, first_line
from zoo.files import link, reading, updating, visible
from zoo.network.network import Network
from zoo.network.tensors import tensors_of
from zoo.storage.card import is_card, model_card
from zoo.storage.manifest import CARD, MANIFEST, SEEN, WEIGHTS, Manifest, previous
from zoo.storage.weights import write_tensors


def save(
    network: Network,
    manifest: Manifest,
    seen: TrainingSummary | None,
    folder: Path,
    *,
    weights: Mapping[str, Tensor] | Path | None = None,
) -> Path:
    """`weights` are the tensors to store, or a file that holds them already. By default, all but the references."""
    _require_own(folder)
    with updating(folder, kind="saved model", editable=[CARD], unlisted=partial(_released_files, folder)) as draft:
        for slot in network.parts.keys() - manifest.references.keys():
            (draft / slot).mkdir()
            try:
                network.parts[slot].save(draft / slot)
            except Exception as error:  # tokenizers reports a full disk as a bare Exception
                raise ZooError(f"Cannot save the {slot} part to {folder}: {first_line(error)}") from error
        if isinstance(weights, Path):
            link(weights, draft / WEIGHTS)
        else:
            tensors = tensors_of(network, without=manifest.references) if weights is None else weights
            write_tensors(tensors, draft / WEIGHTS)
        if seen is not None:
            (draft / SEEN).write_text(seen.model_dump_json(), encoding="utf-8")
        (draft / CARD).write_text(model_card(network, manifest.trained), encoding="utf-8")
        manifest.write(draft)
    return folder


def _require_own(folder: Path) -> None:
    try:
        if previous(folder).exists() and not folder.exists():
            previous(folder).rename(folder)
        if folder.is_file():
            raise ZooError(f"{folder} is a file. Choose an empty or new folder.")
        names = visible(folder)
        with reading(folder) as source:  # after the listing, which may have caught another process's first save
            if names and not (source / MANIFEST).is_file():
                raise ZooError(f"{folder} holds other files and no saved model. Choose an empty or new folder.")
    except (OSError, ValueError) as error:
        raise ZooError(f"Cannot save the model to {folder}: {getattr(error, 'strerror', None) or error}.") from error


def _released_files(folder: Path, names: list[str]) -> list[str]:
    """In a model's folder with no ledger, such as a download, the card alone may be the user's."""
    if not (folder / MANIFEST).is_file():
        return []
    card = (folder / CARD).read_text(encoding="utf-8", errors="replace") if (folder / CARD).is_file() else ""
    return [name for name in (*names, SEEN) if name != CARD or is_card(card)]
