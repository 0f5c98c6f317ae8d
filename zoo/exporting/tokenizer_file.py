"""A text model's tokenizer as one file that the `tokenizers` library reads."""

import tempfile
from pathlib import Path

import tokenizers
from tokenizers import Regex, models, normalizers, pre_tokenizers, processors

from zoo.exporting.checking import RefusalError, longest_question
from zoo.parts.tokenizer import Tokenizer
from zoo.parts.words import WORD_PATTERNS, WordTokenizer

_PROBE = "what is on the table"


def portable(tokenizer: Tokenizer) -> tokenizers.Tokenizer:
    """With the special tokens that go around a question, and any length at which one is cut."""
    core = _from_words(tokenizer) if isinstance(tokenizer, WordTokenizer) else _from_saved(tokenizer)
    core.no_padding()
    core.no_truncation()
    if longest := longest_question(tokenizer):
        core.enable_truncation(len(longest.ids))
    return core


def _from_words(tokenizer: WordTokenizer) -> tokenizers.Tokenizer:
    vocabulary = {word: place for place, word in enumerate(tokenizer.words)}
    core = tokenizers.Tokenizer(models.WordLevel(vocabulary, unk_token=tokenizer.words[tokenizer.UNKNOWN]))
    # Python lowers a final sigma by its place in the word, and `tokenizers` letter by letter.
    steps = [normalizers.Replace(Regex(r"(?<=\p{Cased})Σ(?!\p{Cased})"), "ς"), normalizers.Lowercase()]
    pattern = WORD_PATTERNS[tokenizer.split].pattern
    if tokenizer.split == "alphanumeric":
        pattern = pattern.replace(r"\w", r"[\p{L}\p{N}_]")  # the `re` module's \w leaves out combining marks
    else:
        steps.append(normalizers.NFC())
    core.normalizer = normalizers.Sequence(steps)
    core.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return core


def _from_saved(tokenizer: Tokenizer) -> tokenizers.Tokenizer:
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer.save(Path(scratch))
        if not (file := Path(scratch, "tokenizer.json")).exists():
            raise RefusalError("its tokenizer saves no tokenizer.json, so the `tokenizers` library cannot run it")
        core = tokenizers.Tokenizer.from_file(str(file))
    core.no_padding()
    whole, bare = list(tokenizer.encode_question(_PROBE).ids), core.encode(_PROBE, add_special_tokens=False).ids
    start = next((place for place in range(len(whole)) if whole[place : place + len(bare)] == bare), None)
    if start is None:
        raise RefusalError("its tokenizer joins the question to a template, which a tokenizer.json cannot do")
    around = {"before": whole[:start], "after": whole[start + len(bare) :]}
    core.post_processor = processors.TemplateProcessing(
        single="before $A after",
        special_tokens=[
            {"id": name, "ids": ids, "tokens": [*map(core.id_to_token, ids)]} for name, ids in around.items()
        ],
    )
    return core
