"""Word tokens, as BLEU and the word mover's distance count them."""

from functools import lru_cache

from nltk.tokenize import NLTKWordTokenizer

Words = tuple[str, ...]

# This is `word_tokenize` without its sentence splitter, the one piece that needs a download.
_TOKENIZER = NLTKWordTokenizer()


@lru_cache(maxsize=2**18)
def words(text: str) -> Words:
    return tuple(_TOKENIZER.tokenize(text.lower()))
