"""The language model of any vision-language model from transformers."""

import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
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
from zoo_plugins.layers.interleaving import interleaved
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.lora import add_adapters, revisions
from zoo_plugins.layers.prompt_pieces import Piece, at, padding_first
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
        self.opening = ids[: ids.index(config.image_token_id)]
        # The image encoder writes the prefix in the usual format, whose start may say whether to think.
        usual = ids if processor is self.processor else sample(self.processor)["input_ids"][0].tolist()
        self.reworded = _difference(usual[: usual.index(config.image_token_id)], self.opening)
        # In a prefix LM, such as PaliGemma, the photo's tokens have the question's type, and the two see each other.
        self.token_inputs = [name for name, each in inputs.items() if each.shape == inputs["input_ids"].shape]
        self.prefix_lm = "token_type_ids" in inputs and not inputs["token_type_ids"].any()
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
        return {"input_ids": ids} if self.bridge is None else super().inputs(ids)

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
            and not (self.prefix_lm or self.recurrent or wants.layers or self.recomputes)
        )

    def _read_whole(
        self, question: zoo.Tokens, answer: zoo.Tokens | None, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[zoo.Text, Tensor]:
        """One pass for each row. Gives the answer's states too."""
        if question.slots is None:
            prefix, places, features = self._prefix(regions)
            prompt = prefix + self._tail(prefix, question)
            words = torch.arange(prefix.mask.shape[1], prompt.mask.shape[1], device=places.device)[None]
        else:
            prompt, words, places, features = self._conversation(question, question.slots, regions)
        whole, moved = (prompt if answer is None else prompt + self._tail(prompt, answer, int(self.prefix_lm))).packed()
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
        body, (prefix, places, features) = self.network.base_model, self._prefix(regions.photos)
        (shared, moved), rows = prefix.packed(), regions.photo_of_row
        prefix, places = zoo.select_rows((shared, at(moved, places)), rows)
        tail = self._tail(prefix, question)
        mask = torch.cat([prefix.mask, tail.mask], dim=1)
        self.require_room(mask)
        # A photo's tokens may see each other, where they have a type of their own.
        branches = self.branches and not (wants.cache or wants.attention or "token_type_ids" in self.token_inputs)
        if branches and (states := read_as_branches(body, shared, tail, rows, **features)) is not None:
            return _text(states[:, shared.mask.shape[1] :], question, regions)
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
        cache = KeyValues.of(body, output, mask, tail.end - mask.sum(1, keepdim=True))
        if self.slides and wants.cache:
            cache.reorder(padding_first(mask))
        queries = torch.arange(tail.mask.shape[1], device=mask.device)[None]
        attention = over_regions(output.attentions, queries, places, regions.mask)
        return _text(
            output.last_hidden_state, question, regions, attention=attention, cache=cache if wants.cache else None
        )

    def _prefix(self, regions: zoo.Regions) -> tuple[Piece, Tensor, dict[str, Any]]:
        """The prompt up to the photo's last token, each region's place [B,R] in it, and the features to put there."""
        if self.bridge is not None:
            return *self._bridged(regions, self.bridge), {}
        # Extras come padded for the batch that they were encoded in.
        length = int(regions.extras["prefix"].sum(1).max())
        mask, tokens = regions.extras["prefix"][:, :length], _named(regions, "tokens.", length)
        dropped, added = self.reworded
        if dropped or added:  # the first token is text, so its mask and type do for the new ones
            columns = [0] * len(added) + list(range(dropped, length))
            mask, tokens = mask[:, columns], {name: values[:, columns] for name, values in tokens.items()}
            tokens["input_ids"][:, : len(added)] = tokens["input_ids"].new_tensor(added)
        inputs, layers = _named(regions, "inputs."), _named(regions, "layers.", regions.mask.shape[1])
        real = {name: values[regions.mask] for name, values in {"": regions.features, **layers}.items()}
        features = self._handed(real, regions.mask.sum(1).tolist(), regions)
        return self._piece(tokens, mask, inputs), self._places(tokens, mask, regions), features

    def _conversation(
        self, question: zoo.Tokens, slots: Tensor, regions: zoo.Regions
    ) -> tuple[Piece, Tensor, Tensor, dict[str, Any]]:
        """Return the whole prompt, the places in it of the question's tokens and of the regions, and the features."""
        assert regions.photo_index is not None
        shown, real, length = slots >= 0, regions.photo_index >= 0, question.mask.shape[1]
        counts = (regions.photo_index[:, None] == torch.arange(slots.shape[1], device=slots.device)[:, None]).sum(2)
        own, mask = self._own_tokens(regions, counts)  # [B,P,n]
        mask = mask & shown[..., None]
        order = interleaved(question.mask, mask.flatten(1), slots.repeat_interleave(mask.shape[2], dim=1))
        mask = at(torch.cat([question.mask, mask.flatten(1)], dim=1), order)
        size, tokens = int(mask.sum(1).max()), {}
        words, order, mask = order.argsort(1)[:, :length].clamp(max=size - 1), order[:, :size], mask[:, :size]
        for name in self.token_inputs:
            text = question.ids if name == "input_ids" else torch.zeros_like(question.ids)
            photos = own.get(name, torch.zeros_like(own["input_ids"])).flatten(1)
            tokens[name] = at(torch.cat([text, photos], dim=1), order)
        tokens["input_ids"] = tokens["input_ids"].masked_fill(~mask, self.tokenizer.stops[0])
        places = self._places(tokens, mask, regions)
        if self.bridge is not None:
            embeddings = self.network.get_input_embeddings()(tokens["input_ids"])
            is_photo = tokens["input_ids"] == self.network.config.image_token_id
            embeddings = embeddings.masked_scatter(
                is_photo[..., None], self.bridge(regions.features[real]).to(embeddings)
            )
            return self._piece({"inputs_embeds": embeddings}, mask, {}), words, places, {}
        if not shown.any():
            return self._piece(tokens, mask, {}), words, places, {}
        inputs = {name: values[shown] for name, values in _named(regions, "inputs.").items()}
        features = {"": regions.features[real]}
        for name, values in _named(regions, "layers.").items():
            features[name] = values[torch.arange(values.shape[2], device=slots.device) < counts[..., None]]
        return self._piece(tokens, mask, inputs), words, places, self._handed(features, counts[shown].tolist(), regions)

    def _own_tokens(self, regions: zoo.Regions, counts: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Return the tokens [B,P,n] that stand for each photo in a prompt, and their mask."""
        start = self.tokenizer.frame.start
        if self.bridge is None and regions.extras:
            start += self.reworded[0] - len(self.reworded[1])  # the encoder wrote them in the usual format
            own = {name: values[..., start:] for name, values in _named(regions, "tokens.").items()}
            return own, regions.extras["prefix"][..., start:]
        opening = self.opening[start:]
        ids = counts.new_tensor(opening + [self.network.config.image_token_id] * regions.mask.shape[1])
        mask = torch.arange(len(ids), device=ids.device) < len(opening) + counts[..., None]
        return {"input_ids": ids.expand_as(mask)}, mask

    def _piece(self, tokens: dict[str, Tensor], mask: Tensor, inputs: dict[str, Tensor]) -> Piece:
        body, positions = self.network.base_model, (mask.cumsum(1) - 1)[..., None]
        if inputs and hasattr(body, "get_rope_index"):
            positions = body.get_rope_index(**tokens, **inputs, attention_mask=mask)[0].permute(1, 2, 0)
        return Piece(inputs=tokens, mask=mask, positions=positions)

    def _places(self, tokens: dict[str, Tensor], mask: Tensor, regions: zoo.Regions) -> Tensor:
        elsewhere = (tokens["input_ids"] != self.network.config.image_token_id) | ~mask
        return elsewhere.byte().argsort(dim=1, stable=True)[:, : regions.mask.shape[1]]

    def _handed(self, features: dict[str, Tensor], counts: list[int], regions: zoo.Regions) -> dict[str, Any]:
        """Return the network's argument for the photos' features [M,D], under "", and deeper layers' [M,L,D]."""
        split = bool(regions.extras["split"].any())

        def handed(values: Tensor) -> Any:
            values = values.to(self.network.dtype)
            return values.split(counts) if split else values[None]

        deeper = {name: list(map(handed, values.unbind(1))) for name, values in features.items() if name}
        return {"mm_encoder_outputs": {"image": SimpleNamespace(pooler_output=handed(features[""]), **deeper)}}

    def _bridged(self, regions: zoo.Regions, bridge: nn.Linear) -> tuple[Piece, Tensor]:
        (rows, count), device = regions.mask.shape, regions.mask.device
        ids = torch.tensor(self.opening, dtype=torch.long, device=device).expand(rows, -1)
        words = self.network.get_input_embeddings()(ids)
        embeddings = torch.cat([words, _real(regions.project(bridge), regions.mask).to(words.dtype)], dim=1)
        mask = torch.cat([torch.ones_like(ids, dtype=torch.bool), regions.mask], dim=1)
        types = {"token_type_ids": torch.zeros_like(mask, dtype=torch.long)} if self.prefix_lm else {}
        piece = Piece(
            inputs={"inputs_embeds": embeddings, **types}, mask=mask, positions=(mask.cumsum(1) - 1)[..., None]
        )
        return piece, (len(self.opening) + torch.arange(count, device=device)).expand(rows, -1)

    def _tail(self, before: Piece, tokens: zoo.Tokens, token_type: int = 0) -> Piece:
        ids = tokens.ids.masked_fill(~tokens.mask, self.tokenizer.stops[0])  # padding must not pass for a photo's token
        types = {name: torch.full_like(ids, token_type) for name in before.inputs}
        return before.followed_by(types | self.inputs(ids), tokens.mask)


def _text(states: Tensor, question: zoo.Tokens, regions: zoo.Regions, **more: Any) -> zoo.Text:
    states = _real(states, question.mask)
    pooled = at(states, question.mask.sum(1, keepdim=True) - 1)[:, 0]
    return zoo.Text(states=states, mask=question.mask, pooled=pooled, regions=regions, **more)


def _difference(old: list[int], new: list[int]) -> tuple[int, list[int]]:
    """Return how many tokens to drop from the start of `old`, and those to put there, to make it `new`."""
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    return len(old), new


def _real(states: Tensor, mask: Tensor) -> Tensor:
    return states.float().masked_fill(~mask[..., None], 0)


def _named(regions: zoo.Regions, kind: str, length: int | None = None) -> dict[str, Tensor]:
    return {
        name.removeprefix(kind): values[:, :length] for name, values in regions.extras.items() if name.startswith(kind)
    }
