"""BERT's tokenizer, with answers that decode as they were typed."""

from collections.abc import Sequence
from typing import Any

from tokenizers.models import WordPiece

import zoo
from zoo_plugins.tokenization.subwords import Subwords

BERT = "google-bert/bert-base-uncased"
TINY_SIZES: dict[str, Any] = {
    "vocab_size": 259,  # the bytes, and three special tokens
    "hidden_size": 48,
    "num_attention_heads": 2,
    "intermediate_size": 96,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "initializer_range": 0.08,  # BERT's 0.02, scaled by the root of the widths' ratio
    "pad_token_id": None,
}
_CLINGING = frozenset("-'.,:;!?/%)")


def bert_tokenizer(checkpoint: zoo.Checkpoint, config: Any, limit: int | None, *, blank: bool = False) -> Subwords:
    """Encodes `[CLS] question [SEP]`, followed by `[MASK] [SEP]` if `blank`. An answer ends at `[SEP]`."""
    tokenizer = checkpoint.tokenizer(cls_token="[CLS]", sep_token="[SEP]", mask_token="[MASK]")
    # For a folder with no vocabulary, transformers makes a tokenizer that knows the special tokens alone.
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= config.vocab_size:
        raise zoo.ZooError(
            f"{checkpoint.place} has no tokenizer for the model's {config.vocab_size:,} tokens. "
            "Put its vocab.txt or tokenizer.json there."
        )
    sep = tokenizer.sep_token_id
    kind = WordPieces if isinstance(tokenizer.backend_tokenizer.model, WordPiece) else Subwords
    return kind(
        tokenizer,
        before=[tokenizer.cls_token_id],
        after=[sep, tokenizer.mask_token_id, sep] if blank else [sep],
        stops=[sep],
        limit=limit,
        positions=config.max_position_embeddings,
        continued=checkpoint.wiring.continued or blank,  # VL-BERT's regions take the two positions after the blank
    )


class WordPieces(Subwords):
    """Questions are split as BERT splits them, which forgets the spaces around punctuation. Answers keep them.

    An answer is split at spaces alone, so "##" says that a piece touches the one before it. For punctuation that
    usually touches, "##" says the opposite, which leaves the common case to the tokens that BERT was trained on:
    "1.50" is `1 . ##50`, and "1, 2" is `1 , 2`.
    """

    def encode_answer(self, answer: str) -> list[int]:
        backend = self.tokenizer.backend_tokenizer
        ids: list[int] = []
        for word in backend.normalizer.normalize_str(answer).split():
            pieces = self.tokenizer.convert_tokens_to_ids([_swap(each.value) for each in backend.model.tokenize(word)])
            spelt = set(pieces).isdisjoint(self.tokenizer.all_special_ids)
            ids += pieces if spelt else super().encode_answer(word)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        pieces = map(_swap, self.tokenizer.convert_ids_to_tokens(list(ids), skip_special_tokens=True))
        return "".join(piece[2:] if piece.startswith("##") else f" {piece}" for piece in pieces).strip()


def _swap(piece: str) -> str:
    if piece in _CLINGING:
        return f"##{piece}"
    bare = piece.removeprefix("##")
    return bare if bare in _CLINGING else piece
