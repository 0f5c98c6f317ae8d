"""A frozen text model's states on disk, so that epochs and trials read each question once between them."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo.errors import ZooError
from zoo.files import replacing
from zoo.inputs.cache_directory import cache_root, make_room
from zoo.inputs.fingerprint import Fingerprint, compact, is_fixed
from zoo.network.batch import TextStates
from zoo.network.devices import autocast
from zoo.network.network import Network
from zoo.parts.records import Wants
from zoo.parts.regions import Regions
from zoo.parts.text import Continuation
from zoo.parts.tokens import Tokens
from zoo.progress import progress_bar, say

Key = tuple[tuple[int, ...], tuple[int, ...]]
"""A question's tokens, and its answer's where the head continues the text."""
_SHARD, _BATCH = 2048, 64


class TextCache:
    """A key's entry is one matrix: the question's states, and then the answer's. Shards of them are memory-mapped."""

    def __init__(self, network: Network, precision: str) -> None:
        self.text, self.precision = network.text, precision
        self.entries: dict[bytes, tuple[Tensor, Tensor]] = {}
        ((states, _),) = self._encode([(tuple(self.text.tokenizer.encode_question("What is it?").ids), ())])
        self.fingerprint = Fingerprint(self.text, str(network.blueprint.text), precision.encode(), states)
        self.fingerprint.mark_used()
        for shard in sorted(self.fingerprint.folder.glob("shards/[!.]*")):
            with suppress(OSError, SafetensorError):  # cleared or damaged, so its entries are made again
                if shard.stem.partition("-")[0] == _checksum(tensors := load_file(shard)):
                    self._index(tensors)

    @classmethod
    def of(cls, network: Network, precision: str) -> "TextCache | None":
        return cls(network, precision) if cls.serves(network) else None

    @staticmethod
    def serves(network: Network) -> bool:
        """Not where the states depend on more than the tokens, or where a GPU makes them as fast as a disk."""
        alone = not network.blueprint.text_reads_photo and not network.head.wiring.layers
        return is_fixed(network.text) and alone and network.device.type == "cpu"

    def fill(self, keys: Iterable[Key]) -> None:
        missing = sorted({key for key in keys if _digest(key) not in self.entries}, key=lambda key: (_size(key), key))
        if (megabytes := 2 * self.text.width * sum(map(_size, missing)) / 1e6) >= 100:
            say(f"The states of the frozen {self.fingerprint.name} will take {megabytes:,.0f} MB in {cache_root()}.")
        with progress_bar("Encoding questions", len(missing), show=len(missing) > _BATCH) as advance:
            for start in range(0, len(missing), _SHARD):
                self._write(shard := missing[start : start + _SHARD])
                advance(len(shard))

    def read(self, keys: Sequence[Key]) -> TextStates:
        """Of keys that `fill` was given."""
        matrices, pooled = zip(*(self.entries[_digest(key)] for key in keys), strict=True)
        pieces = [matrix.tensor_split([len(key[0])]) for matrix, key in zip(matrices, keys, strict=True)]
        states, answer = (pad_sequence(list(each), batch_first=True).float() for each in zip(*pieces, strict=True))
        return TextStates(states=states, pooled=torch.stack(pooled).float(), answer=answer if keys[0][1] else None)

    def _write(self, keys: list[Key]) -> None:
        rows = [row for start in range(0, len(keys), _BATCH) for row in self._encode(keys[start : start + _BATCH])]
        digests = b"".join(map(_digest, keys))
        shard = {
            "keys": torch.frombuffer(bytearray(digests), dtype=torch.uint8).view(len(keys), -1),
            "offsets": torch.tensor([0, *accumulate(map(_size, keys))]),
            "states": compact(torch.cat([states for states, _ in rows])),
            "pooled": compact(torch.stack([pooled for _, pooled in rows])),
        }
        path = self.fingerprint.folder / "shards" / f"{_checksum(shard)}-{len(keys)}.safetensors"
        # A cache that is full, read-only, or cleared meanwhile leaves them in memory.
        if make_room(len(content := save(shard)), self.fingerprint.folder):
            with suppress(ZooError, OSError):
                self.fingerprint.record()
                with replacing(path) as draft:
                    draft.write_bytes(content)
                shard = load_file(path)
        self._index(shard)

    def _index(self, shard: dict[str, Tensor]) -> None:
        spans = pairwise(shard["offsets"].tolist())
        for key, (start, end), pooled in zip(shard["keys"].numpy(), spans, shard["pooled"], strict=True):
            self.entries[key.tobytes()] = shard["states"][start:end], pooled

    def _encode(self, keys: Sequence[Key]) -> list[tuple[Tensor, Tensor]]:
        question, answer = (Tokens.pad(column) for column in zip(*keys, strict=True))
        count, width = len(keys), self.text.wiring.region_width
        unread = Regions.pad([torch.zeros(1, width)] * count, [torch.zeros(1, 4)] * count)
        with torch.no_grad(), autocast(torch.device("cpu"), self.precision, self.text):
            if keys[0][1] and isinstance(self.text, Continuation):
                text, continued = self.text.teach(question, answer, unread, Wants())
            else:
                continued = (text := self.text(question, unread, Wants())).states[:, :0]
        states, real = torch.cat([text.states, continued], 1), torch.cat([question.mask, answer.mask], 1)
        return list(zip(states[real].split(list(map(_size, keys))), text.pooled, strict=True))


def _checksum(shard: dict[str, Tensor]) -> str:
    """It names the shard's file, so that one damaged by a power cut is noticed."""
    return "".join(f"{zlib.crc32(shard[name].numpy().data):08x}" for name in sorted(shard))


def _size(key: Key) -> int:
    return len(key[0]) + len(key[1])


def _digest(key: Key) -> bytes:
    return hashlib.sha256(json.dumps(key).encode()).digest()
