"""Where a part built on transformers gets its configuration, tokenizer and weights."""

import copy
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, snapshot_download

from zoo.errors import ZooError, download_failure, first_line
from zoo.files import as_path
from zoo.parts import quantised
from zoo.parts.as_loaded import record_as_loaded
from zoo.parts.large_network import LargeNetwork
from zoo.parts.memory import HOST
from zoo.parts.part import Wiring
from zoo.parts.peft_adapters import ADAPTER_CONFIG, base_of, import_peft, merged_weights

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_ADAPTER_FILES = ["adapter_model.*", "model*", "pytorch_model*", "*.json", "*.jinja", "*.txt", "*.model"]


class Checkpoint:
    """Loads a part's configuration, tokenizer and network from a checkpoint in transformers' layout.

    `source` is a hub id, with any @revision, or a folder. Loading a saved model reads its own files instead.
    A PEFT adapter stands for its base, with the adapter merged in.

    It follows the wiring: the tiny form fetches nothing, and a sweep gets the revision that it recorded. It runs no
    code from a repository, and turns a failed download into a `ZooError`. In the part's `save(folder)`, call
    `save_pretrained(folder)` on the configuration, the tokenizer and the processor.
    """

    source: str
    place: str
    _pinned: str | None

    def __init__(self, source: str, wiring: Wiring) -> None:
        self.wiring = wiring
        self._published: torch.dtype | None = None
        self._point_at(source, wiring.revision)
        self._adapter = None if wiring.tiny or wiring.folder else self._find_adapter()
        if self._adapter is not None:
            self._point_at(base_of(self._adapter / ADAPTER_CONFIG), None)

    @property
    def revision(self) -> str | None:
        """Return the hub commit that the weights came from, or None. Use it to set the part's `revision`.

        Read it after `network`.
        """
        return self._pinned if self.wiring.pretrained and not (self._is_local() or self._adapter) else None

    def file(self, name: str) -> Path:
        """Return the local path of the checkpoint's file `name`, downloading it if need be."""
        if self._is_local():
            if not (Path(self.place) / name).is_file():
                raise ZooError(f"{self.place} has no {name}.")
            return Path(self.place) / name
        try:
            with self.fetching(self.place, "model=FOLDER"):
                path = Path(hf_hub_download(self.source, name, revision=self._pinned))
        except ZooError as error:
            if self._adapter is not None:
                raise ZooError(
                    f"The adapter in {self._adapter} was trained on {self.source}, which is no folder here, and cannot "
                    f"be fetched. {download_failure(error.__cause__ or error)} If it has moved, say where it is now "
                    f"with base_model_name_or_path in {ADAPTER_CONFIG}."
                ) from error
            if not _HUB_ID.fullmatch(self.source):
                raise ZooError(
                    f"There is no folder {as_path(self.source).absolute()}, and {self.source!r} is no hub id that can "
                    "be fetched. A hub id has the form owner/name."
                ) from error
            raise
        self._pinned = path.parent.name
        return path

    def config(self, tiny: Any) -> Any:
        """Return the checkpoint's configuration, or `tiny` for the tiny form."""
        from transformers import AutoConfig

        if self.wiring.tiny and self.wiring.folder is None:
            return tiny
        self.file("config.json")
        config = self._load(AutoConfig)
        self._published = self._published or config.dtype
        return config

    def tokenizer(self, tokenizer_class: Any = None, /, **special_tokens: str) -> Any:
        """Load the checkpoint's tokenizer. The tiny form's has a token for each byte, and `special_tokens`."""
        from transformers import AutoTokenizer

        if self.wiring.tiny and self.wiring.folder is None:
            return _byte_tokenizer(special_tokens)
        tokenizer = self._load(tokenizer_class or AutoTokenizer, self._adapter_with("tokenizer_config.json"))
        if self.wiring.folder is not None:
            with _saved(self.place):
                tokenizer.encode("a")  # it reads some of its settings only now
        return tokenizer

    def image_processor(self) -> Any:
        """Load the checkpoint's image processor. The tiny form's scales pixels to -1..1."""
        from transformers import AutoImageProcessor, ViTImageProcessor

        if self.wiring.tiny:
            return ViTImageProcessor()
        return self._load(AutoImageProcessor, self._adapter_with("*processor_config.json"))

    def processor(self) -> Any:
        """Load the checkpoint's processor for photos and text together."""
        from transformers import AutoProcessor

        processor = self._load(AutoProcessor, self._adapter_with("*processor_config.json"))
        if self._adapter_with("tokenizer_config.json") and not self._adapter_with("*processor_config.json"):
            processor.tokenizer = self.tokenizer()
        return processor

    def network(self, network_class: Any, config: Any, *, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
        """Build a transformers class from `config`: with all its pretrained weights if the wiring asks, or else none.

        `options` go to transformers.
        """
        self._note_published(config)
        if not self.wiring.pretrained:
            if hasattr(network_class, "from_config"):
                return network_class.from_config(config, dtype=dtype, **options)
            return network_class(config, **options).to(dtype)
        if self._adapter is not None:
            options["state_dict"], tied = self._merged(self._adapter, dtype)
            for each in () if tied else (config, config.get_text_config()):
                each.tie_word_embeddings = False
            if hasattr(network_class, "from_config"):  # an auto class would look for a folder
                with torch.device("meta"):
                    network_class = type(network_class.from_config(copy.deepcopy(config)))
        return self._strictly(network_class, config=config, dtype=dtype, **options)

    def large_network(
        self, auto_class: Any, config: Any, *, dtype: torch.dtype, bits: int | None = None, **options: Any
    ) -> Any:
        """Do as `network` does, for a model that may fill the machine. It is refused if it would not fit.

        On its way to a GPU it is never whole in RAM, unless an adapter is merged into it or its weights are random.
        With `bits`, its decoder's linear layers are quantised as they are read, and all its weights are frozen.
        """
        self._note_published(config)
        large = self._large(auto_class, config, dtype, bits)
        if torch.get_default_device().type == "meta":
            network = large.outline()
        elif self.wiring.folder is not None and not self.wiring.pretrained:
            network = large.blank()
        else:
            self.require_room(auto_class, config, dtype=dtype, bits=bits)
            load = partial(self.network, auto_class, config, dtype=dtype, **options)
            network = large.read(load) if self.wiring.pretrained else large.quantised(load())
            if self.revision:
                record_as_loaded(network)
        return network.requires_grad_(False) if bits else network

    def require_room(self, auto_class: Any, config: Any, *, dtype: torch.dtype, bits: int | None = None) -> None:
        """Refuse a network that `large_network` would have no memory for, from its configuration alone."""
        if bits:
            quantised.bitsandbytes()
        if not self.wiring.tiny:
            whole_in_ram = self._adapter is not None or not (self.wiring.pretrained or self.wiring.folder)
            self._large(auto_class, config, dtype, bits).require_room(whole_in_ram=whole_in_ram)

    @staticmethod
    def import_peft(what: str) -> Any:
        """Import peft, or raise a `ZooError` that says that `what` needs it."""
        return import_peft(what)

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

    def _large(self, auto_class: Any, config: Any, dtype: torch.dtype, bits: int | None) -> LargeNetwork:
        device = self.wiring.device if self.wiring.device.type == "cuda" else HOST
        return LargeNetwork(self.source, auto_class, config, dtype, bits, device)

    def _note_published(self, config: Any) -> None:
        if self._published == torch.bfloat16:  # loading overwrites `dtype`, and this is saved with the configuration
            config.published_dtype = "bfloat16"

    def _point_at(self, source: str, pinned: str | None) -> None:
        self.source, revision = source, ""
        if not self._is_local():
            self.source, _, revision = source.partition("@")
        self.place = str(self.wiring.folder or as_path(source) if self._is_local() else self.source)
        self._pinned = pinned or revision or None

    def _find_adapter(self) -> Path | None:
        if self._is_local():
            return Path(self.place).absolute() if Path(self.place, ADAPTER_CONFIG).is_file() else None
        commit = None
        with suppress(Exception):  # most have none, and any other failure comes again with config.json
            commit = Path(hf_hub_download(self.source, ADAPTER_CONFIG, revision=self._pinned)).parent.name
        if commit is None:
            return None
        with self.fetching(self.place, "model=FOLDER"):
            return Path(snapshot_download(self.source, revision=commit, allow_patterns=_ADAPTER_FILES))

    def _adapter_with(self, pattern: str) -> Path | None:
        """An adapter may bring the tokenizer or the processor that it was trained with."""
        return self._adapter if self._adapter is not None and any(self._adapter.glob(pattern)) else None

    def _merged(self, adapter: Path, dtype: torch.dtype) -> tuple[dict[str, torch.Tensor], bool]:
        """An adapter's weights are named after the whole network, of which a part may want one piece."""
        import transformers

        config = self.config(None)
        whole = getattr(transformers, (config.architectures or [""])[0], None) or transformers.AutoModel
        network = self._strictly(whole, config=config, dtype=dtype)
        with _quietly():
            return merged_weights(network, adapter)

    def _strictly(self, network_class: Any, **options: Any) -> Any:
        network, report = self._load(network_class, output_loading_info=True, ignore_mismatched_sizes=True, **options)
        if unfilled := sorted({*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}):
            raise ZooError(f"{self.source} lacks {len(unfilled)} of the weights needed, such as {unfilled[0]}.")
        return network

    def _is_local(self) -> bool:
        return self.wiring.folder is not None or os.path.isdir(as_path(self.source))  # noqa: PTH112

    def _load(self, loader: Any, folder: Path | None = None, **options: Any) -> Any:
        place = None if "state_dict" in options else str(folder or self.place)
        errors = self.fetching(self.place, "model=FOLDER") if self.wiring.folder is None else _saved(self.place)
        with _quietly(), errors:
            return loader.from_pretrained(place, revision=self._pinned, trust_remote_code=False, **options)


@contextmanager
def _quietly() -> Iterator[None]:
    """The report of unused weights would alarm: taking one piece of a checkpoint is the point here."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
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
