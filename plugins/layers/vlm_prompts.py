"""Laying out a VLM's prompts: which token stands where, and the photos' features that go among them."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.interleaving import interleaved
from zoo_plugins.layers.prompt_pieces import Piece, at
from zoo_plugins.tokenization.vlm import Tail


class VlmPrompts:
    """`inputs` is what the model's processor makes of a sample, and `usual` that sample's ids in its usual chat format.

    With a `bridge`, the regions are from another encoder, and the prompt is given as embeddings.
    """

    def __init__(
        self, network: Any, tokenizer: Tail, bridge: nn.Linear | None, inputs: dict[str, Tensor], usual: list[int]
    ) -> None:
        self.network, self.tokenizer, self.bridge = network, tokenizer, bridge
        ids, photo = inputs["input_ids"][0].tolist(), network.config.image_token_id
        self.opening = ids[: ids.index(photo)]
        # The image encoder writes the prefix in the usual format, whose start may say whether to think.
        self.reworded = _difference(usual[: usual.index(photo)], self.opening)
        self.token_inputs = [name for name, each in inputs.items() if each.shape == inputs["input_ids"].shape]
        # In a prefix LM, such as PaliGemma, the photo's tokens have the question's type, and the two see each other.
        self.prefix_lm = "token_type_ids" in inputs and not inputs["token_type_ids"].any()

    def words(self, ids: Tensor) -> dict[str, Tensor]:
        if self.bridge is None:
            return {"input_ids": ids}
        return {"inputs_embeds": self.network.get_input_embeddings()(ids)}

    def prefix(self, regions: zoo.Regions) -> tuple[Piece, Tensor, dict[str, Any]]:
        """Return the prompt up to the photo's last token, each region's place [B,R] in it, and their features."""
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

    def conversation(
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
        tokens = regions.project(bridge).masked_fill(~regions.mask[..., None], 0)
        embeddings = torch.cat([words, tokens.to(words.dtype)], dim=1)
        mask = torch.cat([torch.ones_like(ids, dtype=torch.bool), regions.mask], dim=1)
        types = {"token_type_ids": torch.zeros_like(mask, dtype=torch.long)} if self.prefix_lm else {}
        piece = Piece(
            inputs={"inputs_embeds": embeddings, **types}, mask=mask, positions=(mask.cumsum(1) - 1)[..., None]
        )
        return piece, (len(self.opening) + torch.arange(count, device=device)).expand(rows, -1)

    def tail(self, before: Piece, tokens: zoo.Tokens, token_type: int = 0) -> Piece:
        """Return the piece that the tokens make after `before`."""
        ids = tokens.ids.masked_fill(~tokens.mask, self.tokenizer.stops[0])  # padding must not pass for a photo's token
        types = {name: torch.full_like(ids, token_type) for name in before.inputs}
        return before.followed_by(types | self.words(ids), tokens.mask)


def _difference(old: list[int], new: list[int]) -> tuple[int, list[int]]:
    """Return how many tokens to drop from the start of `old`, and those to put there, to make it `new`."""
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    return len(old), new


def _named(regions: zoo.Regions, kind: str, length: int | None = None) -> dict[str, Tensor]:
    return {
        name.removeprefix(kind): values[:, :length] for name, values in regions.extras.items() if name.startswith(kind)
    }
