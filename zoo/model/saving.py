"""Writing a model as one folder, whole or not at all."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.catalog import lookup
from zoo.errors import ZooError
from zoo.model import weights
from zoo.model.card import model_card
from zoo.model.manifest import CARD, MANIFEST, SEEN, WEIGHTS, Borrowed, Manifest, StoredPart, previous

if TYPE_CHECKING:
    from zoo.model.model import Model


def save(model: "Model", folder: Path, *, borrow: Collection[str] = ()) -> Path:
    """The slots in `borrow` are recorded by revision, and their weights left out."""
    target = folder.resolve()
    draft, old = target.with_name(f".partial-{target.name}"), previous(target)
    try:
        if target.exists() and not (target / MANIFEST).is_file() and any(target.iterdir()):
            raise ZooError(f"{folder} holds other files and no saved model. Choose an empty or new folder.")
        if old.exists() and not target.exists():  # an earlier save was killed between its two renames
            old.rename(target)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        _write(model, draft, borrow)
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


def _write(model: "Model", folder: Path, borrow: Collection[str]) -> None:
    folder.mkdir(parents=True)
    stored = {}
    for choice, (kind, part) in zip(model.blueprint, model.parts.items(), strict=True):
        plugin = lookup.plugin_of(choice.entry)
        stored[kind] = StoredPart(
            plugin=plugin.name,
            package=plugin.package,
            version=plugin.version,
            word=choice.entry.name,
            options=dict(choice.options),
            spec=part.spec.model_dump(mode="json"),
            pretrained=kind in model.inherited,
        )
        if kind in borrow:
            stored[kind].borrowed = Borrowed(revision=str(part.revision), digest=weights.digest(part))
        else:
            (folder / kind).mkdir()
            part.save(folder / kind)
    weights.write_tensors(weights.tensors_of(model, without=borrow), folder / WEIGHTS)
    if model.seen is not None:
        (folder / SEEN).write_text(model.seen.model_dump_json(), encoding="utf-8")
    (folder / CARD).write_text(model_card(model), encoding="utf-8")
    recipe = model.blueprint.recipe
    Manifest(
        name=model.name,
        recipe=f"{recipe.plugin}:{recipe.name}" if recipe else None,
        tiny=model.head.wiring.tiny,
        trained=model.trained,
        max_tokens=model.max_tokens,
        digest=weights.digest(model, without=borrow),
        parts=stored,
    ).write(folder)


def _keep_other_files(old: Path, new: Path) -> None:
    """Whatever the user put beside the model stays there."""
    for item in old.iterdir():
        if item.name != SEEN and not (new / item.name).exists():
            if item.is_dir() and not item.is_symlink():
                shutil.copytree(item, new / item.name, symlinks=True)
            else:
                shutil.copy2(item, new / item.name, follow_symlinks=False)
