"""Where a part built on transformers gets its configuration, tokenizer and weights."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download

from zoo.errors import ZooError, download_failure, first_line
from zoo.files import as_path
from zoo.parts.part import Wiring


class Checkpoint:
    """A hub id, with any @revision, or a folder in transformers' layout; or, when loading, the part's saved files."""

    def __init__(self, source: str, wiring: Wiring) -> None:
        self.source, self.wiring, revision = source, wiring, ""
        if not self._is_local():
            self.source, _, revision = source.partition("@")
        self.place = str(wiring.folder or as_path(source) if self._is_local() else self.source)
        self._pinned = wiring.revision or revision or None

    @property
    def revision(self) -> str | None:
        """For `Part.revision`: the commit that the weights came from, if they came from the hub."""
        return self._pinned if self.wiring.pretrained and not self._is_local() else None

    def file(self, name: str) -> Path:
        if self._is_local():
            if not (Path(self.place) / name).is_file():
                raise ZooError(f"{self.place} has no {name}.")
            return Path(self.place) / name
        with self.fetching(self.place, "model=FOLDER"):
            path = Path(hf_hub_download(self.source, name, revision=self._pinned))
        self._pinned = path.parent.name
        return path

    def config(self, tiny: Any) -> Any:
        """The checkpoint's configuration, or `tiny` for the tiny form."""
        from transformers import AutoConfig

        if self.wiring.tiny and self.wiring.folder is None:
            return tiny
        self.file("config.json")
        return self._load(AutoConfig)

    def tokenizer(self, tokenizer_class: Any = None, /, **special_tokens: str) -> Any:
        """The checkpoint's tokenizer. The tiny form's has a token for each byte, and `special_tokens`."""
        from transformers import AutoTokenizer

        if self.wiring.tiny and self.wiring.folder is None:
            return _byte_tokenizer(special_tokens)
        tokenizer = self._load(tokenizer_class or AutoTokenizer)
        if self.wiring.folder is not None:
            with _saved(self.place):
                tokenizer.encode("a")  # it reads some of its settings only now
        return tokenizer

    def image_processor(self) -> Any:
        """The checkpoint's image processor. The tiny form's scales pixels to -1..1."""
        from transformers import AutoImageProcessor, ViTImageProcessor

        return ViTImageProcessor() if self.wiring.tiny else self._load(AutoImageProcessor)

    def processor(self) -> Any:
        """The checkpoint's processor for photos and text together."""
        from transformers import AutoProcessor

        return self._load(AutoProcessor)

    def network(self, network_class: Any, config: Any, *, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
        """The network, with every one of its weights loaded, or with none."""
        if not self.wiring.pretrained:
            if hasattr(network_class, "from_config"):
                return network_class.from_config(config, dtype=dtype, **options)
            return network_class(config, **options).to(dtype)
        options = {"config": config, "dtype": dtype, "output_loading_info": True, **options}
        network, report = self._load(network_class, **options)
        if missing := sorted(report["missing_keys"]):
            raise ZooError(f"{self.source} lacks {len(missing)} of the weights needed, such as {missing[0]}.")
        return network

    @staticmethod
    @contextmanager
    def fetching(source: str, local: str) -> Iterator[None]:
        """Turn a failed download into the ways out. `local` is the option that takes a local copy."""
        try:
            yield
        except (ZooError, MemoryError):
            raise
        except Exception as error:  # each of the hub's transports has errors of its own for a cut connection
            raise ZooError(
                f"Cannot fetch {source}: {download_failure(error)}\nWays out: try again; give the part a local copy, "
                f"with ({local}); choose another encoder or model from `zoo list`; or start from random weights, with "
                "pretrained=False in Python or (pretrained=false) in the name. tiny=True downloads nothing at all."
            ) from error

    def _is_local(self) -> bool:
        return self.wiring.folder is not None or os.path.isdir(as_path(self.source))  # noqa: PTH112

    def _load(self, loader: Any, **options: Any) -> Any:
        # The report of unused weights would alarm: taking one piece of a checkpoint is the point here.
        from transformers.utils import logging

        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        if not sys.stderr.isatty():
            logging.disable_progress_bar()
        try:
            with self.fetching(self.place, "model=FOLDER") if self.wiring.folder is None else _saved(self.place):
                return loader.from_pretrained(self.place, revision=self._pinned, trust_remote_code=False, **options)
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()


@contextmanager
def _saved(folder: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ZooError(f"The saved files in {folder} are incomplete or damaged. {first_line(error)}") from error


def _byte_tokenizer(special_tokens: dict[str, str]) -> Any:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: place for place, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=core, **special_tokens)
