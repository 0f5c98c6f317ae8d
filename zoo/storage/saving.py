"""Writing a model as one folder, whole or not at all."""

import shutil
from pathlib import Path

from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError
from zoo.network.network import Network
from zoo.network.tensors import tensors_of
from zoo.storage.card import model_card
from zoo.storage.manifest import CARD, MANIFEST, SEEN, WEIGHTS, Manifest, previous
from zoo.storage.weights import write_tensors


def save(network: Network, manifest: Manifest, seen: TrainingSummary | None, folder: Path) -> Path:
    target = folder.resolve()
    draft, old = target.with_name(f".partial-{target.name}"), previous(target)
    try:
        if target.exists() and not (target / MANIFEST).is_file() and any(target.iterdir()):
            raise ZooError(f"{folder} holds other files and no saved model. Choose an empty or new folder.")
        if old.exists() and not target.exists():  # an earlier save was killed between its two renames
            old.rename(target)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        _write(network, manifest, seen, draft)
        if target.exists():
            _keep_other_files(target, draft)
            target.rename(old)
        draft.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise ZooError(f"Cannot save the model to {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def _write(network: Network, manifest: Manifest, seen: TrainingSummary | None, folder: Path) -> None:
    folder.mkdir(parents=True)
    for slot in network.parts.keys() - manifest.references.keys():
        (folder / slot).mkdir()
        network.parts[slot].save(folder / slot)
    write_tensors(tensors_of(network, without=manifest.references), folder / WEIGHTS)
    if seen is not None:
        (folder / SEEN).write_text(seen.model_dump_json(), encoding="utf-8")
    (folder / CARD).write_text(model_card(network, manifest.trained), encoding="utf-8")
    manifest.write(folder)


def _keep_other_files(old: Path, new: Path) -> None:
    """Whatever the user put beside the model stays there."""
    for item in old.iterdir():
        if item.name != SEEN and not (new / item.name).exists():
            if item.is_dir() and not item.is_symlink():
                shutil.copytree(item, new / item.name, symlinks=True)
            else:
                shutil.copy2(item, new / item.name, follow_symlinks=False)
