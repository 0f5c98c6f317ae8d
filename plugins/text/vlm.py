"""The language model of any vision-language model from transformers."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText

import zoo
from zoo_plugins.bases.causal import CausalText
from zoo_plugins.layers.attention import over_regions, showing_attention
from zoo_plugins.layers.branches import read_as_branches
from zoo_plugins.layers.dtypes import Bits, Dtype
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.lora import add_adapters, revisions
from zoo_plugins.layers.prompt_pieces import at, padding_first
from zoo_plugins.layers.vlm_prompts import VlmPrompts
from zoo_plugins.loading.vlm import DEFAULT, identify_tower, is_same_tower, keep_language_model, open_vlm, require_room
from zoo_plugins.tokenization.thinking import Thinking, Verbatim
from zoo_plugins.tokenization.vlm import Tail, prompting, sample


class VlmText(CausalText):
    """Reads its own prompt: a prefix that holds the photo, and a tail that holds the question.

    The prefix is read once for all of a photo's questions, unless it sees them or the model keeps a recurrent state.
    The regions of an encoder other than its own become tokens by a new projection.

    Under a sliding window, a batch holds a copy of the photo's keys and values for each question. Attention pictures
    average all layers and heads. In LLaVA-NeXT and LLaVA-OneVision they show only the tile of the whole photo.
    """

    traits = zoo.Traits(continues=True, reads_regions=True)
    path_options = ("model",)

    class Spec(CausalText.Spec):
        model: str = Field(default=DEFAULT, description="A hub id, with any @revision, or a local folder.")
        dtype: Dtype = "float32"
        bits: Bits = None
        thinking: Thinking = False
        verbatim: Verbatim = False

    tokenizer: Tail

    @classmethod
    def preflight(cls, spec: Any, wiring: zoo.Wiring) -> None:
        require_room(spec, wiring)

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint, dtype = zoo.Checkpoint(spec.model, wiring), getattr(torch, spec.dtype)
        config, self.processor = open_vlm(checkpoint)
        processor = prompting(self.processor, spec)
        text, inputs = config.get_text_config(), sample(processor)
        ids, positions = inputs["input_ids"][0].tolist(), getattr(text, "max_position_embeddings", None) or sys.maxsize
        self.tokenizer = Tail(processor, ids, config, self, positions=positions)
        kinds = set(getattr(text, "layer_types", None) or ())
        self.recurrent = bool(kinds - {"full_attention", "sliding_attention"})
        self.slides = "sliding_attention" in kinds or (not kinds and bool(getattr(text, "sliding_window", None)))
        self.network = checkpoint.large_network(AutoModelForImageTextToText, config, dtype=dtype, bits=spec.bits)
        tower = identify_tower(self.network, self.network.config, loaded=wiring.pretrained)
        keep_language_model(self.network)
        self.width, self.depth = text.hidden_size, text.num_hidden_layers
        self.freeze_unread_output()
        saved = wiring.saved
        self.paired = is_same_tower(tower, wiring.region_source) if saved is None else "bridge.weight" not in saved
        self.bridge = None if self.paired else nn.Linear(wiring.region_width, self.width)
        usual = ids if processor is self.processor else sample(self.processor)["input_ids"][0].tolist()
        self.prompts = VlmPrompts(self.network, self.tokenizer, self.bridge, inputs, usual)
        add_adapters(self.network, spec.lora)
        self.revision, self.base_revision = revisions(checkpoint, spec.lora, whole=self.bridge is None)

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        if self._reads_apart(question, regions, wants):
            return self._read_apart(question, regions, wants)
        return self._read_whole(question, None, regions, wants)[0]

    def teach(
        self, question: zoo.Tokens, answer: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[zoo.Text, Tensor]:
        read = zoo.Tokens(ids=answer.ids[:, :-1], mask=answer.mask[:, 1:])
        if self._reads_apart(question, regions, wants):
            mask, width = torch.cat([question.mask, read.mask], dim=1), question.mask.shape[1]
            order = (~mask).byte().argsort(dim=1, stable=True)  # each answer straight after its question
            kept = order[:, : question.longest_with(answer) - 1]
            both = zoo.Tokens(ids=at(torch.cat([question.ids, read.ids], dim=1), kept), mask=at(mask, kept))
            states = at(self._read_apart(both, regions, wants).states, order.argsort(1).clamp(max=kept.shape[1] - 1))
            text, states = _text(states[:, :width], question, regions), states[:, width:]
        else:
            text, states = self._read_whole(question, read, regions, wants)
        return text, torch.cat([text.pooled[:, None], states], dim=1)

    def inputs(self, ids: Tensor) -> dict[str, Tensor]:
        return self.prompts.words(ids)

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        processor.chat_template = self.tokenizer.processor.chat_template
        return {"": self.network}

    def save(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)

    def _reads_apart(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> bool:
        gains = len(regions.photos.mask) < len(regions.mask) or wants.attention
        return (
            gains
            and question.slots is None
            and not (self.prompts.prefix_lm or self.recurrent or wants.layers or self.recomputes)
        )

    def _read_whole(
        self, question: zoo.Tokens, answer: zoo.Tokens | None, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[zoo.Text, Tensor]:
        """One pass for each row. Gives the answer's states too."""
        if question.slots is None:
            prefix, places, features = self.prompts.prefix(regions)
            prompt = prefix + self.prompts.tail(prefix, question)
            words = torch.arange(prefix.mask.shape[1], prompt.mask.shape[1], device=places.device)[None]
        else:
            prompt, words, places, features = self.prompts.conversation(question, question.slots, regions)
        whole = prompt if answer is None else prompt + self.prompts.tail(prompt, answer, int(self.prompts.prefix_lm))
        whole, moved = whole.packed()
        self.require_room(whole.mask)
        end, body = prompt.mask.shape[1], self.network.base_model
        with showing_attention(self.network.get_decoder()) if wants.attention else nullcontext():
            outputs = {"output_hidden_states": wants.layers > 0, "output_attentions": wants.attention}
            output = body(**whole.arguments(), **features, **outputs, use_cache=wants.cache)
        states = at(output.last_hidden_state, moved).float()
        layers = output.hidden_states[-wants.layers :] if wants.layers else ()
        shift = whole.end - whole.mask.sum(1, keepdim=True)
        text = _text(
            at(states, words),
            question,
            regions,
            layers=tuple(
                zoo.Memory(states=_real(at(each, moved[:, :end]), prompt.mask), mask=prompt.mask) for each in layers
            ),
            attention=over_regions(output.attentions, at(moved, words), at(moved, places), regions.mask),
            cache=KeyValues.of(body, output, whole.mask, shift) if wants.cache else None,
        )
        return text, states[:, end:]

    def _read_apart(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        """Each photo's prefix once, and then each row's tail."""
        body, (prefix, places, features) = self.network.base_model, self.prompts.prefix(regions.photos)
        (shared, moved), rows = prefix.packed(), regions.photo_of_row
        prefix, places = zoo.select_rows((shared, at(moved, places)), rows)
        tail = self.prompts.tail(prefix, question)
        mask = torch.cat([prefix.mask, tail.mask], dim=1)
        self.require_room(mask)
        shift = tail.end - mask.sum(1, keepdim=True)
        # A photo's tokens may see each other, where they have a type of their own.
        branches = self.branches and not (wants.attention or "token_type_ids" in self.prompts.token_inputs)
        if branches and (read := read_as_branches(body, shared, tail, rows, cache=wants.cache, **features)):
            return _text(read.tails, question, regions, cache=read.cache and KeyValues(read.cache.entries, mask, shift))
        cache = KeyValues(KeyValues.empty(shared.mask).entries, shared.mask)
        body(**shared.arguments(), **features, **cache.argument(body), use_cache=True)
        # Under a sliding window each row's entries are put in an order of their own, below.
        cache = (
            cache.shared_by(rows) if cache.can_share and not (self.slides and wants.cache) else cache.select_rows(rows)
        )
        arguments = {
            **self.inputs(question.ids),
            "position_ids": tail.arguments()["position_ids"],
            "attention_mask": mask,
        }
        with showing_attention(self.network.get_decoder()) if wants.attention else nullcontext():
            output = body(**arguments, **cache.argument(body), use_cache=True, output_attentions=wants.attention)
        cache = KeyValues.of(body, output, mask, shift)
        if self.slides and wants.cache:
            cache.reorder(padding_first(mask))
        queries = torch.arange(tail.mask.shape[1], device=mask.device)[None]
        attention = over_regions(output.attentions, queries, places, regions.mask)
        return _text(
            output.last_hidden_state, question, regions, attention=attention, cache=cache if wants.cache else None
        )


def _text(states: Tensor, question: zoo.Tokens, regions: zoo.Regions, **more: Any) -> zoo.Text:
    states = _real(states, question.mask)
    pooled = at(states, question.mask.sum(1, keepdim=True) - 1)[:, 0]
    return zoo.Text(states=states, mask=question.mask, pooled=pooled, regions=regions, **more)


def _real(states: Tensor, mask: Tensor) -> Tensor:
    return states.float().masked_fill(~mask[..., None], 0)
