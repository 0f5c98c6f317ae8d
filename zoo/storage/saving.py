"""Writing a model as one folder, whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from zoo.data.summary import TrainingSummary
from zoo.errors import WriteError, first_line
from zoo.files import link, writing
from zoo.migrations import displaced
from zoo.network.network import Network
from zoo.network.tensors import tensors_of
from zoo.storage.card import model_card
from zoo.storage.job import Job
from zoo.storage.manifest import CARD, KIND, SEEN, WEIGHTS, Manifest
from zoo.storage.weights import write_tensors


def save(
    network: Network,
    manifest: Manifest,
    seen: TrainingSummary | None,
    folder: Path,
    *,
    weights: Mapping[str, Tensor] | Path | None = None,
) -> Path:
    """Write a model's folder, whole or not at all.

    `weights` are the tensors to store, or a file that holds them already. By default, all but the references.
    """
    with writing(folder):
        if displaced(folder).exists() and not folder.exists():
            displaced(folder).rename(folder)
    with Job(KIND, folder).publishing() as draft:
        for slot in network.parts.keys() - manifest.references.keys():
            (draft / slot).mkdir()
            try:
                network.parts[slot].save(draft / slot)
            except Exception as error:  # tokenizers reports a full disk as a bare Exception
                raise WriteError(f"Cannot save the {slot} part to {folder}: {first_line(error)}") from error
        if isinstance(weights, Path):
            link(weights, draft / WEIGHTS)
        else:
            tensors = tensors_of(network, without=manifest.references) if weights is None else weights
            write_tensors(tensors, draft / WEIGHTS)
        if seen is not None:
            (draft / SEEN).write_text(seen.model_dump_json(), encoding="utf-8")
        card = model_card(network, manifest.trained, bool(manifest.repertoire.questions))
        (draft / CARD).write_text(card, encoding="utf-8")
        manifest.write(draft)
    return folder
