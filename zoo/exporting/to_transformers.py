"""A fine-tuned model in the layout of the checkpoint that it started from, merged or as a PEFT adapter."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.exporting.checking import Check, RefusalError, compare, context_of, made_up, require_close, write_readme
from zoo.exporting.checkpoint_weights import Weights
from zoo.inputs.prompts import PLAIN, posed
from zoo.network.network import Network, evaluating
from zoo.parts.checkpoint import Checkpoint
from zoo.parts.grid import GridEncoder
from zoo.parts.head import ScoringHead
from zoo.parts.part import Part, Wiring
from zoo.progress import progress_bar

_TOKENS = 20
_ADVICE = ". Options such as size, crop, grid and template have no counterpart in transformers"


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
    if adapter and not any(hasattr(module, "lora_A") for module in network.modules()):
        raise RefusalError("it has no LoRA adapters. Leave out --adapter, or train with lora=8")
    if Path(_checkpoint(network).place).resolve() == folder.resolve():
        raise RefusalError(f"{folder} is the checkpoint that it started from. Choose another folder")


def write(network: Network, folder: Path, data: Sequence[Example], *, prompt: str | None, adapter: bool) -> Any:
    """Gives the figures of each check, for which the folder is opened as a user would open it."""
    import transformers

    with _quietly(), evaluating(network):
        loader, dtype = _save(network, folder, adapter)
        exported = loader.from_pretrained(folder, dtype=dtype).to(network.device).eval()
        processor = transformers.AutoProcessor.from_pretrained(folder)
        floor, tolerance = _tolerance(network)

        def check(examples: Sequence[Example]) -> Check:
            pairs = []
            with progress_bar("Checking the export", len(examples)) as advance:
                for example in examples:
                    pairs.append(_probabilities(network, exported, processor, example, prompt))
                    advance(1)
            return compare(*zip(*pairs, strict=True), floor=floor)

        checks = {"made_up": check(made_up([(64, 64)] * 2)[:3])}
        require_close(checks["made_up"], tolerance, _ADVICE)
        if data:
            checks["data"] = check(data)
    write_readme(
        folder,
        "transformers.md.jinja",
        name=network.name,
        source=network.text.spec.model,
        adapter=adapter,
        loader=loader.__name__,
        prompt=prompt or PLAIN,
        chat=bool(processor.chat_template),
        marker=_marker(processor),
        picks=isinstance(network.head, ScoringHead),
        continues=network.text.wiring.continued,
        checks=checks,
    )
    return checks


def _tolerance(network: Network) -> tuple[float, float]:
    """The probability below which differences fade, and the most that a log-probability may differ by."""
    if any(weight.dtype != torch.float32 for weight in network.parameters()):
        return 1e-3, 0.5
    # A grid encoder resizes with Pillow, and transformers' processor with torchvision.
    return 1e-6, 0.2 if isinstance(network.image, GridEncoder) else 0.05


def _checkpoint(network: Network) -> Checkpoint:
    text = network.text
    return Checkpoint(text.spec.model, Wiring(pretrained=True, revision=text.revision or text.base_revision))


def _save(network: Any, folder: Path, adapter: bool) -> tuple[Any, torch.dtype]:
    """Gives the auto class that opens it, and its dtype."""
    import transformers

    checkpoint = _checkpoint(network)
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
    try:
        if adapter:
            adapted = weights.as_adapter_of(target)
            adapted.active_peft_config.revision = checkpoint.revision
            if Path(checkpoint.place).is_dir():
                adapted.active_peft_config.base_model_name_or_path = str(Path(checkpoint.place).resolve())
            adapted.save_pretrained(str(folder), save_embedding_layers=False)
        else:
            weights.merge_into(target, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
            if continued:  # training taught it the chat format's stop, which a checkpoint may not list
                listed = np.ravel(target.generation_config.eos_token_id or []).tolist()
                target.generation_config.eos_token_id = list(dict.fromkeys([*network.head.tokenizer.stops, *listed]))
            target.save_pretrained(folder)
        processor.save_pretrained(folder)
    except SafetensorError as error:
        raise ZooError(f"Cannot write the export's weights: {error}") from error
    return loader, dtype


def _marker(processor: Any) -> str:
    return str(getattr(processor, "image_token", None) or "")


def _probabilities(network: Any, exported: Any, processor: Any, example: Example, prompt: str | None) -> Any:
    """The model's and the export's: of each answer, or of each token along the answer that the export writes."""
    image, question = example.photo.image(), posed(example, prompt, chat=False).question.strip()
    if processor.chat_template:
        turn = {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": question}]}
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True}
        inputs = processor.apply_chat_template([turn], **options, return_tensors="pt")
    else:
        inputs = processor(images=[image], text=[_marker(processor) + question], return_tensors="pt")
        inputs.pop("labels", None)
    inputs, context = inputs.to(exported.device, exported.dtype), context_of(network, [example], prompt)
    if isinstance(network.head, ScoringHead):
        ours, theirs = network.head.scores(context).exp(), exported(**inputs).logits.sigmoid()
    else:
        greedy = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "max_new_tokens": _TOKENS}
        output = exported.generate(**inputs, **greedy, output_logits=True, return_dict_in_generate=True)
        steps = [network.head.start(context)]
        for token in output.sequences[0, -len(output.logits) : -1]:
            steps.append(network.head.step(steps[-1].state, token[None]))
        ours, theirs = (torch.cat(each).float().softmax(-1) for each in ([s.logits for s in steps], output.logits))
    if ours.shape != theirs.shape:
        raise RefusalError(f"its head, {network.blueprint.head.entry.name}, is not that of {network.text.spec.model}")
    return ours.float().cpu().numpy(), theirs.float().cpu().numpy()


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
