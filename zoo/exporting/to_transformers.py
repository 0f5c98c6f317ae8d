"""A fine-tuned model in the layout of the checkpoint that it started from, merged or as a PEFT adapter."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from zoo.data.examples import Example
from zoo.errors import WriteError
from zoo.exporting.checking import Check, Checker, RefusalError, context_of, longest_question, require_close, running
from zoo.exporting.checkpoint_weights import Weights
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
    for slot in ("image", "text"):
        if type(network.parts[slot]).to_transformers is Part.to_transformers:
            name = getattr(network.blueprint, slot).entry.name
            raise RefusalError(
                f"its {slot} part, {name}, is no piece of a VLM, a BLIP or a ViLT, and transformers has no class for "
                "other combinations. A model with a classifier goes --to onnx"
            )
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
    checkpoint, names = _checkpoint(network), file_names(network.blueprint)
    with _quietly(), evaluating(network):
        settings = _save(network, checkpoint, folder, checker.max_tokens, adapter) | checker.settings
        (folder / "asking.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
        (folder / "README.md").unlink(missing_ok=True)  # peft's
        remove_paths(folder.rglob("*"), names)
        base = checkpoint.place if adapter and settings["adapter"]["local"] else None
        program = ship(folder, "zoo.exporting.standalone_transformers")(folder, base, network.device)
        pairs = [_probabilities(network, program, each, checker.prompt) for each in checker.questions["made_up"]]
        if checker.half:
            gap = require_close(pairs, _HALF_TOLERANCE, floor=_HALF_FLOOR, advice=_ADVICE)
        else:
            gap = require_close(pairs, _TOLERANCE, advice=_ADVICE)
        rounds = checker.half and not adapter and _has_adapters(network)
        advice = ". Merging rounds the LoRA update to half precision, and --adapter does not" if rounds else ""
        checks = checker.require_same(program, pairs, batch_size=1, advice=advice)
    checks["made_up"]["largest_difference"] = gap
    name, source = shared_name(network.blueprint), names.get(network.text.spec.model, network.text.spec.model)
    write_readme(folder, "transformers.md.jinja", name=name, source=source, checks=checks, **settings)
    return checks


def _has_adapters(network: Network) -> bool:
    return any(hasattr(module, "lora_A") for module in network.modules())


def _checkpoint(network: Network) -> Checkpoint:
    text = network.text
    return Checkpoint(text.spec.model, Wiring(pretrained=True, revision=text.revision or text.base_revision))


def _save(network: Any, checkpoint: Checkpoint, folder: Path, max_tokens: int, adapter: bool) -> dict[str, Any]:
    """Write transformers' own files, and return the settings that example.py opens them with."""
    import transformers

    config, processor = checkpoint.config(None), checkpoint.processor()
    weights = Weights.of(network, config, processor)
    dtype = max(weights.tensors.values(), key=torch.numel).dtype
    continued = network.text.wiring.continued
    loader = transformers.AutoModelForImageTextToText if continued else transformers.AutoModelForVisualQuestionAnswering
    with Checkpoint.fetching(checkpoint.place, "model=FOLDER"):
        target, report = loader.from_pretrained(
            checkpoint.place,
            revision=checkpoint.revision,
            config=config,
            dtype=dtype,
            ignore_mismatched_sizes=True,  # a classifier that has grown
            output_loading_info=True,
        )
    local, picks = Path(checkpoint.place).is_dir(), isinstance(network.head, ScoringHead)
    base = Path(os.path.abspath(checkpoint.place)).name if local else checkpoint.place  # noqa: PTH100 - a link's own name
    thinking = getattr(network.text.spec, "thinking", False)
    if isinstance(processor.chat_template, str) and "enable_thinking" in processor.chat_template and not thinking:
        processor.chat_template = _NO_THINKING + processor.chat_template
    try:
        if adapter:
            adapted = weights.as_adapter_of(target)
            adapted.active_peft_config.revision = checkpoint.revision
            adapted.active_peft_config.base_model_name_or_path = base
            adapted.save_pretrained(str(folder), save_embedding_layers=False)
            if local:
                remember_base(folder, Path(checkpoint.place))
        else:
            weights.merge_into(target, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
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
        "dtype": str(dtype).removeprefix("torch."),
        "adapter": {"base": base, "local": local, "revision": checkpoint.revision} if adapter else None,
        # A grid encoder resizes with Pillow, and a processor by default with torchvision.
        "processor": {"backend": "pil"} if isinstance(network.image, GridEncoder) else {},
        "picks": picks,
        "thinking": thinking,
        "photo_tokens": getattr(network.image.spec, "tokens", None),
        "question_tokens": longest and sum(start < end for start, end in longest.offsets),
    }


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
