"""The copy of a model that leaves this machine, and the notice of the training text that goes with it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zoo.data.repertoire import Repertoire
from zoo.network.network import Network
from zoo.parts.head import ScoringHead
from zoo.parts.words import WordTokenizer
from zoo.progress import say
from zoo.storage import saving
from zoo.storage.local_paths import file_names, remove_paths, renamed, shared_name
from zoo.storage.manifest import CARD, MANIFEST, WEIGHTS, Manifest

_SHOWN = 5


@contextmanager
def shared_copy(network: Network, manifest: Manifest) -> Iterator[Path]:
    """Yield a temporary folder with the manifest, the weights, the card and each part's files, and no local path."""
    names = file_names(network.blueprint)
    parts = {
        slot: part.model_copy(update={"options": renamed(part.options, names), "spec": renamed(part.spec, names)})
        for slot, part in manifest.parts.items()
    }
    public = {"name": shared_name(network.blueprint), "parts": parts, "repertoire": manifest.repertoire.shared()}
    manifest = manifest.model_copy(update=public)
    with tempfile.TemporaryDirectory() as scratch:
        saved, shared = saving.save(network, manifest, None, Path(scratch, "saved")), Path(scratch, "shared")
        shared.mkdir()
        for name in (MANIFEST, WEIGHTS, CARD, *network.parts):
            (saved / name).rename(shared / name)
        remove_paths(shared.rglob("*"), names)
        announce_training_text(network, "upload", manifest.repertoire)
        yield shared


def announce_training_text(network: Network, what: str, repertoire: Repertoire) -> None:
    """Name the lists that a model gathers from its training data and cannot answer without."""
    lists = {"the answer list": list(network.head.answers)} if isinstance(network.head, ScoringHead) else {}
    owners = {getattr(part, "tokenizer", None): slot for slot, part in reversed(network.parts.items())}
    for tokenizer, slot in owners.items():
        if isinstance(tokenizer, WordTokenizer):
            lists[f"the {slot} part's vocabulary"] = tokenizer.words[WordTokenizer.STOP + 1 :]
    lists["its named questions, with their answers"] = [question.text for question in repertoire.questions]
    if held := [f"{name} ({_sample(entries)})" for name, entries in lists.items() if entries]:
        say(f"The {what} includes text from the training data, which answering needs: {'; '.join(held)}.")


def _sample(entries: Sequence[str]) -> str:
    more = f" and {len(entries) - _SHOWN:,} more" if len(entries) > _SHOWN else ""
    return ", ".join(f"{entry!r:.40}" for entry in entries[:_SHOWN]) + more
