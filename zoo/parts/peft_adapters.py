"""PEFT adapters in place of a checkpoint: finding the base, and merging the adapter into it."""

import json
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import ZooError, first_line
from zoo.files import as_path, cache_folder, file_digest, write_text
from zoo.parts.quantised import bitsandbytes

ADAPTER_CONFIG = "adapter_config.json"


def base_of(config: Path) -> str:
    """Return the folder, or the hub id with any @revision, of the model that an adapter's configuration names."""
    if (config.parent / "config.json").is_file() and _has_weights(config.parent):
        return str(config.parent)
    try:
        record = json.loads(config.read_bytes())
        base = as_path(record["base_model_name_or_path"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ZooError(
            f"{config} names no base model. Give it a folder or a hub id as base_model_name_or_path."
        ) from error
    # A relative path may have been meant from the adapter's side.
    for folder in (*_remembered_base(config.parent), base, config.parent.parent / base):
        if os.path.isfile(folder / "config.json"):  # noqa: PTH113 - a long name is no error here
            return str(folder)
    return "@".join(filter(None, (record["base_model_name_or_path"], record.get("revision"))))


def remember_base(adapter: Path, base: Path) -> None:
    """Note in this machine's cache where an exported adapter's base is, since the export holds no path."""
    with suppress(ZooError):  # without the note, the base is still found beside the adapter
        write_text(_note_of(adapter), str(base.absolute()))


def _remembered_base(adapter: Path) -> list[Path]:
    with suppress(OSError):
        return [Path(_note_of(adapter).read_text(encoding="utf-8"))]
    return []


def _note_of(adapter: Path) -> Path:
    return cache_folder() / "bases" / file_digest(adapter / "adapter_model.safetensors")


def import_peft(what: str) -> Any:
    with suppress(ZooError):  # peft imports it wherever it is installed, and would let it fetch code
        bitsandbytes()
    try:
        import peft
    except ImportError as error:
        raise ZooError(f"{what} needs peft. It comes with the `lora` extra, or: pip install peft") from error
    return peft


def merged_weights(network: Any, adapter: Path) -> tuple[dict[str, Tensor], bool]:
    """Apply the adapter to its base as transformers does, and return plain tensors and whether the output is tied."""
    import_peft(f"The adapter {adapter}")
    from peft import PeftConfig, load_peft_weights
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils.other import AuxiliaryTrainingWrapper

    if not any(adapter.glob("adapter_model.*")):  # peft would look for the folder's name on the hub
        raise ZooError(f"{adapter} has no adapter_model.safetensors.")
    output = network.get_output_embeddings()
    try:
        with warnings.catch_warnings(action="ignore"):  # of tied weights, which are seen to below
            if getattr(network, "peft_config", None):  # transformers applies one that lies beside the weights
                network.delete_adapter(list(network.peft_config))
            # transformers does not find DoRA's vectors under the name that peft saves them by.
            stored = load_peft_weights(str(adapter), device="cpu")
            state = {name + ".weight" * name.endswith("magnitude_vector"): each for name, each in stored.items()}
            report = network.load_adapter(
                peft_config=PeftConfig.from_pretrained(str(adapter)), adapter_state_dict=state
            )
            unplaced = {*report.missing_keys, *report.unexpected_keys, *(k for k, *_ in report.mismatched_keys)}
            if faults := sorted(unplaced - _fill_whole_modules(network, state, unplaced)):
                raise ValueError(f"{len(faults):,} weights are missing or have no place, such as {faults[0]}")
            if output is not None:
                output.weight = nn.Parameter(output.weight.detach().clone())  # so that a merge changes one of the two
            for name, layer in reversed(list(network.named_modules())):
                if isinstance(layer, BaseTunerLayer):
                    layer.merge()
                    network.set_submodule(name, layer.base_layer)
                elif isinstance(layer, AuxiliaryTrainingWrapper):
                    network.set_submodule(name, layer.unload_and_optionally_merge_module(True, False, None))
    except MemoryError:
        raise
    except Exception as error:  # peft, torch and safetensors each have errors of their own for a damaged adapter
        raise ZooError(f"Cannot apply the adapter {adapter} to {network.name_or_path}. {first_line(error)}") from error
    tied = output is None or torch.equal(network.get_output_embeddings().weight, network.get_input_embeddings().weight)
    return network.state_dict(), tied


def _fill_whole_modules(network: Any, state: dict[str, Tensor], unplaced: set[str]) -> set[str]:
    """Load the modules that an adapter saved whole, which transformers 5.17 leaves out. Return both their names."""
    filled = set()
    for name in unplaced:
        saved = name.replace(".modules_to_save.default", "")
        if saved != name and saved in unplaced and (tensor := state.get(f"base_model.model.{saved}")) is not None:
            network.load_state_dict({name: tensor.to(network.dtype)}, strict=False, assign=True)
            filled |= {name, saved}
    return filled


def _has_weights(folder: Path) -> bool:
    return any(file.name.startswith(("model", "pytorch_model")) for file in folder.iterdir())
