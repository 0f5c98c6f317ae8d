"""GPT-2 (Radford et al. 2019), with the four special tokens that VGGPT-2 adds to it."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel

import zoo
from zoo_plugins.bases.causal import CausalText
from zoo_plugins.layers.logits import LogitRule
from zoo_plugins.layers.lora import adapt_tokens, add_adapters, revisions
from zoo_plugins.layers.stock_text import add_language_model
from zoo_plugins.tokenization.conversations import PHOTO, PromptBuilder
from zoo_plugins.tokenization.subwords import Subwords
from zoo_plugins.tokenization.templates import QUESTION, REGIONS

# Each new special token starts as the mean of tokens that play its part in ordinary text.
_SPECIAL_TOKENS = {
    "<pad>": ["<|endoftext|>", " "],
    "<bos>": ["<|endoftext|>"],
    "<eos>": [".", "\n", "<|endoftext|>"],
    "<sep>": [":", "\n"],
}
_GOING_ON = [",", " and"]


class Gpt2(CausalText):
    """Reads `<bos> question <sep>`, and continues with `answer <eos>`. A connector's tokens follow `<bos>`."""

    traits = zoo.Traits(causal=True, continues=True, takes_tokens=True, static=True)
    logit_rule = LogitRule()

    class Spec(CausalText.Spec):
        model: str = Field(default="openai-community/gpt2", description="A hub id or a local folder.")
        space: bool = Field(
            default=True,
            description="Put a space before the answer, so that its first word has its usual tokens.",
        )

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        tiny = GPT2Config(vocab_size=257, n_embd=48, n_layer=2, n_head=2, bos_token_id=256, eos_token_id=256)
        tiny.resid_pdrop = tiny.embd_pdrop = tiny.attn_pdrop = 0.0
        config = checkpoint.config(tiny)
        if config.model_type != "gpt2":
            raise zoo.ZooError(f"{spec.model} is a {config.model_type} model, not a GPT-2. Use lm(model=...).")
        if config.activation_function == "gelu_new":  # the same function, as one kernel instead of eight
            config.activation_function = "gelu_pytorch_tanh"
        self.network = checkpoint.network(GPT2LMHeadModel, config)
        tokenizer = checkpoint.tokenizer(eos_token="<|endoftext|>")
        tokenizer.add_tokens(list(_SPECIAL_TOKENS), special_tokens=True)
        if len(tokenizer) > config.vocab_size:
            self._add_special_tokens(tokenizer)
        bos, eos, sep = tokenizer.convert_tokens_to_ids(["<bos>", "<eos>", "<sep>"])
        self.tokenizer = _Prompts(
            tokenizer,
            before=[bos],
            after=[sep],
            stops=[eos, bos],
            limit=spec.limit,
            positions=config.n_positions,
            continued=wiring.continued,
            lead=" " if spec.space else "",
        )
        self.width, self.token_width, self.depth = config.n_embd, config.n_embd, config.n_layer
        self.revision, self.base_revision = revisions(checkpoint, spec.lora)
        if spec.lora is not None:
            add_adapters(self.network, spec.lora)
            adapt_tokens(self.network, tokenizer.convert_tokens_to_ids(list(_SPECIAL_TOKENS)))

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        return {"llava": {"standardise": False}}  # its prompt has no place for Idefics3's markers

    def add_to(self, stock: zoo.StockModel) -> None:
        # The tied output matrix has what the special tokens learnt under LoRA, which the embedding adds by a hook.
        add_language_model(stock, self, self.output_layer().weight, f"<bos>{REGIONS}{QUESTION}<sep>", [])

    def _read(self, embeddings: Tensor, wants: zoo.Wants, **more: Tensor) -> Any:
        # Left to make its own mask, transformers reads the positions back from the device to look for packed texts.
        causal = torch.ones(1, 1, *[embeddings.shape[1]] * 2, dtype=torch.bool, device=embeddings.device).tril()
        # Only padding passes the last position.
        positions = torch.arange(embeddings.shape[1], device=embeddings.device).clamp(max=self.tokenizer.positions - 1)
        return super()._read(embeddings, wants, attention_mask=causal, position_ids=positions[None])

    def _add_special_tokens(self, tokenizer: Any) -> None:
        table = self.network.resize_token_embeddings(len(tokenizer), mean_resizing=False).weight

        def mean(texts: Sequence[str]) -> Tensor:
            ids = [token for text in texts for token in tokenizer.encode(text, add_special_tokens=False)]
            return torch.mean(table[ids], dim=0)

        with torch.no_grad():
            for token, similar in _SPECIAL_TOKENS.items():
                table[tokenizer.convert_tokens_to_ids(token)] = mean(similar)
            # A mean never outscores all that it is the mean of, so under a frozen table no answer would ever end.
            table[tokenizer.convert_tokens_to_ids("<eos>")] += (mean(_SPECIAL_TOKENS["<eos>"]) - mean(_GOING_ON)) / 2


class _Prompts(Subwords):
    """An empty question is left open, so that the model writes a question, the separator and an answer."""

    takes_turns = True

    def encode_question(self, question: str) -> zoo.Encoded:
        return super().encode_question(question) if question else zoo.Encoded(ids=self.before, offsets=[(0, 0)])

    def encode_turns(self, turns: Sequence[zoo.Turn]) -> zoo.Encoded:
        """Return `<bos> question <sep> answer <eos> question <sep>`, and so on."""
        names = self.tokenizer.convert_ids_to_tokens([*self.before, *self.after, self.stops[0]])
        opening, endings = names[0], {"user": names[1], "assistant": names[2]}

        def render(messages: list[dict[str, Any]]) -> str:
            return opening + "".join(
                self.lead * (each["role"] == "assistant")
                + "".join(item.get("text", PHOTO) for item in each["content"])
                + endings[each["role"]]
                for each in messages
            )

        return self.built(turns, PromptBuilder(tokenizer=self.tokenizer, render=render))

    def decode(self, ids: Sequence[int]) -> str:
        runs = [list(run) for is_special, run in groupby(ids, self.after.__contains__) if not is_special]
        return " ".join(map(super().decode, runs)).strip()
