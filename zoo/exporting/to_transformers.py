"""A model in transformers' layout: that of the checkpoint that it started from, or a stock class for its parts."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from zoo.data.examples import Example
from zoo.errors import WriteError
from zoo.exporting.assembling import assembled
from zoo.exporting.checking import Check, Checker, RefusalError, context_of, longest_question, require_close, running
from zoo.exporting.checkpoint_weights import Weights
from zoo.exporting.layouts import layout_of
from zoo.exporting.shipping import ship, write_readme
from zoo.network.network import Network, evaluating
from zoo.parts.checkpoint import Checkpoint
from zoo.parts.grid import GridEncoder
from zoo.parts.head import ScoringHead
from zoo.parts.part import Part, Wiring
from zoo.parts.peft_adapters import remember_base
from zoo.storage.local_paths import file_names, remove_paths, shared_name

_TOLERANCE, _HALF_TOLERANCE, _HALF_FLOOR = 0.05, 0.5, 1e-3
_ADVICE = ". Options such as size, crop, grid, template and tokens may have no counterpart in transformers"
_NO_THINKING = "{%- set enable_thinking = enable_thinking | default(false) %}"


def require_exportable(network: Network, folder: Path, *, adapter: bool) -> None:
    if _from_parts(network):
        try:
            layout_of(network.blueprint)
        except RefusalError as reason:
            scores = isinstance(network.head, ScoringHead) and not network.blueprint.fusion.traits.connects
            raise RefusalError(f"{reason}{'. A model with a classifier goes --to onnx' * scores}") from reason
        if adapter:
            raise RefusalError("its parts come from no one checkpoint that an adapter could name. Leave out --adapter")
        return
    if network.region_standardiser is not None or network.pooled_standardiser is not None:
        raise RefusalError("it standardises its features, which transformers' class does not")
    if network.text.wiring.tiny:
        raise RefusalError("a tiny form starts from no checkpoint, whose layout the export would take")
    if adapter and not _has_adapters(network):
        raise RefusalError("it has no LoRA adapters. Leave out --adapter, or train with lora=8")
    if Path(_checkpoint(network).place).resolve() == folder.resolve():
        raise RefusalError(f"{folder} is the checkpoint that it started from. Choose another folder")


def write(network: Network, folder: Path, checker: Checker, *, adapter: bool) -> dict[str, Check]:
    """Write the export, check the program that it ships, and return the figures."""
    names = file_names(network.blueprint)
    with _quietly(), evaluating(network):
        settings = _save(network, folder, checker.max_tokens, adapter) | checker.settings
        (folder / "asking.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
        (folder / "README.md").unlink(missing_ok=True)  # peft's
        for weights in folder.glob("*.safetensors"):  # safetensors ignores the umask
            shutil.copymode(folder / "asking.json", weights)
        remove_paths(folder.rglob("*"), names)
        base = _checkpoint(network).place if adapter and settings["adapter"]["local"] else None
        program = ship(folder, "zoo.exporting.standalone_transformers")(folder, base, network.device)
        pairs = [_probabilities(network, program, each, checker.prompt) for each in checker.questions["made_up"]]
        if checker.half:
            gap = require_close(pairs, _HALF_TOLERANCE, floor=_HALF_FLOOR, advice=_ADVICE)
        else:
            gap = require_close(pairs, _TOLERANCE, advice=_ADVICE)
        rounds = checker.half and not adapter and _has_adapters(network)
        advice = ". Merging rounds the LoRA update to half precision, and --adapter does not" if rounds else ""
        if checker.half and _from_parts(network):
            advice = ". Some of the model computes in half precision, which the export rounds otherwise"
        checks = checker.require_same(program, pairs, batch_size=1, advice=advice)
    checks["made_up"]["largest_difference"] = gap
    name, source = shared_name(network.blueprint), names.get(network.text.spec.model, network.text.spec.model)
    built = type(program.network).__name__ if _from_parts(network) else None
    write_readme(folder, "transformers.md.jinja", name=name, source=source, built=built, checks=checks, **settings)
    return checks


def _from_parts(network: Network) -> bool:
    """Tell whether the model is anything but the pieces of one checkpoint."""
    strangers = (type(part).to_transformers is Part.to_transformers for part in (network.image, network.text))
    return network.blueprint.fusion.traits.connects or any(strangers)


def _has_adapters(network: Network) -> bool:
    return any(hasattr(module, "lora_A") for module in network.modules())


def _checkpoint(network: Network) -> Checkpoint:
    text = network.text
    return Checkpoint(text.spec.model, Wiring(pretrained=True, revision=text.revision or text.base_revision))


def _save(network: Any, folder: Path, max_tokens: int, adapter: bool) -> dict[str, Any]:
    """Write transformers' own files, and return the settings that example.py opens them with."""
    import transformers

    continued = network.text.wiring.continued
    loader = transformers.AutoModelForImageTextToText if continued else transformers.AutoModelForVisualQuestionAnswering
    target, processor = assembled(network) if _from_parts(network) else _reopened(network, loader, adapter)
    thinking, picks = getattr(network.text.spec, "thinking", False), isinstance(network.head, ScoringHead)
    if isinstance(processor.chat_template, str) and "enable_thinking" in processor.chat_template and not thinking:
        processor.chat_template = _NO_THINKING + processor.chat_template
    base = None
    try:
        if adapter:
            base = _save_adapter(target, _checkpoint(network), folder)
        else:
            target.generation_config = transformers.GenerationConfig()
            target.save_pretrained(folder)
        processor.save_pretrained(folder)
    except SafetensorError as error:
        raise WriteError(f"Cannot write the export's weights: {error}") from error
    if not picks:
        _write_generation_config(folder, network.head.tokenizer, processor.tokenizer, max_tokens)
    longest = longest_question(network.text.tokenizer)
    return {
        "loader": loader.__name__,
        "dtype": str(target.config.dtype).removeprefix("torch."),
        "adapter": base,
        # A grid encoder resizes with Pillow, and a processor by default with torchvision.
        "processor": {"backend": "pil"} if isinstance(network.image, GridEncoder) else {},
        "picks": picks,
        "thinking": thinking,
        "photo_tokens": getattr(network.image.spec, "tokens", None),
        "question_tokens": longest and sum(start < end for start, end in longest.offsets),
    }


def _reopened(network: Network, loader: Any, adapter: bool) -> tuple[Any, Any]:
    """Return the checkpoint that the model started from with the trained weights or adapters, and its processor."""
    checkpoint = _checkpoint(network)
    config, processor = checkpoint.config(None), checkpoint.processor()
    weights = Weights.of(network, config, processor)
    with Checkpoint.fetching(checkpoint.place, "model=FOLDER"):
        target, report = loader.from_pretrained(
            checkpoint.place,
            revision=checkpoint.revision,
            config=config,
            dtype=weights.dtype,
            ignore_mismatched_sizes=True,  # a classifier that has grown
            output_loading_info=True,
        )
    if adapter:
        adapted = weights.as_adapter_of(target)
        adapted.active_peft_config.revision = checkpoint.revision
        return adapted, processor
    weights.merge_into(target, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    return target, processor


def _save_adapter(adapted: Any, checkpoint: Checkpoint, folder: Path) -> dict[str, Any]:
    """Write PEFT's files, and return how example.py finds the base."""
    local, config = Path(checkpoint.place).is_dir(), adapted.active_peft_config
    base = Path(os.path.abspath(checkpoint.place)).name if local else checkpoint.place  # noqa: PTH100 - a link's own name
    config.base_model_name_or_path = base
    adapted.save_pretrained(str(folder), save_embedding_layers=False)
    if local:
        remember_base(folder, Path(checkpoint.place))
    return {"base": base, "local": local, "revision": config.revision}


def _write_generation_config(folder: Path, ours: Any, theirs: Any, max_tokens: int) -> None:
    """Write the model's own greedy search, with nothing of the checkpoint's sampling, penalties or stops."""
    settings = {
        "do_sample": False,
        "temperature": 0.0,  # a server that reads no `do_sample` would otherwise sample at 1
        "num_beams": 1,
        "repetition_penalty": 1.0,
        "max_new_tokens": min(max_tokens, ours.answer_limit or max_tokens),
        "bos_token_id": theirs.bos_token_id,
        "eos_token_id": list(ours.stops),
        "pad_token_id": ours.stops[0] if theirs.pad_token_id is None else theirs.pad_token_id,
    }
    (folder / "generation_config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")


def _probabilities(network: Any, program: Any, example: Example, prompt: str) -> Any:
    """Return the model's and the program's: of each answer, or of each token of the answer that the program writes."""
    with running(example):
        theirs, ids = program.probabilities(example.photos[0].source, example.question)
    context = context_of(network, [example], prompt)
    if isinstance(network.head, ScoringHead):
        ours = network.head.scores(context).exp()
    else:
        steps = [network.head.start(context)]
        for token in ids[:-1]:
            steps.append(network.head.step(steps[-1].state, token[None]))
        ours = torch.cat([step.logits for step in steps]).float().softmax(-1)
    if _from_parts(network):  # the tokens that were added for the photo come last
        theirs = theirs[:, : ours.shape[1]]
    if ours.shape != theirs.shape:
        raise RefusalError(f"its head, {network.blueprint.head.entry.name}, is not that of {network.text.spec.model}")
    return ours.float().cpu().numpy(), theirs.cpu().numpy()


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
