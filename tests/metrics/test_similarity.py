"""BLEU against nltk, word mover's distance against gensim, and lengths."""

import math
import random

import numpy as np
import pytest
from gensim.models import KeyedVectors
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import zoo

WORDS = ["red", "blue", "cat", "dog", "on", "mat", "big"]


def sentences(seed, words):
    chance = random.Random(seed)

    def sentence():
        return " ".join(chance.choices(words, k=chance.randint(1, 6)))

    return [sentence() for _ in range(40)], [[sentence(), *[sentence()] * 2, sentence()] for _ in range(40)]


@pytest.mark.filterwarnings("ignore:\\s*The hypothesis contains")
@pytest.mark.parametrize("method", range(5))
def test_bleu_equals_nltks(scored, method):
    predictions, references = sentences(method, WORDS)
    metrics = scored(predictions, references, f"bleu(smoothing={method})").metrics
    for order in (1, 2, 3, 4):
        expected = corpus_bleu(
            [[answer.split() for answer in answers] for answers in references],
            [prediction.split() for prediction in predictions],
            weights=[1 / order] * order,
            smoothing_function=getattr(SmoothingFunction(), f"method{method}"),
        )
        assert metrics[f"bleu-{order}"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", range(5))
def test_perfect_single_words_get_a_perfect_bleu_1_quietly_and_without_nltk_data(scored, method, monkeypatch, recwarn):
    monkeypatch.setattr("nltk.data.path", [])
    assert scored(["Yes", "red"], [["yes"], ["red"]], f"bleu(smoothing={method})").metrics["bleu-1"] == 1
    assert scored([""], [["yes"]], f"bleu(smoothing={method})").metrics["bleu-4"] == 0
    assert not recwarn.list


def test_two_smoothings_are_both_reported(scored):
    metrics = scored(*sentences(0, WORDS), "bleu, bleu(smoothing=1)").metrics
    assert metrics["bleu-4"] != metrics["bleu-4 (bleu(smoothing=1))"]


@pytest.fixture(params=["glove", "word2vec"])
def vectors(request, tmp_path):
    known = KeyedVectors(8)
    known.add_vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 8)))
    known.save_word2vec_format(str(tmp_path / "vectors.txt"), write_header=request.param == "word2vec")
    return known, f'wmd(vectors="{tmp_path / "vectors.txt"}")'


def gensims_distances(known, predictions, references):
    pairs = zip(predictions, references, strict=True)
    nearest = [min(known.wmdistance(text.split(), answer.split()) for answer in answers) for text, answers in pairs]
    return [math.nan if math.isinf(distance) else distance for distance in nearest]


def test_wmd_equals_gensims(scored, vectors):
    known, metric = vectors
    predictions, references = sentences(0, [*WORDS, "unknown"])
    report = scored(predictions, references, metric)
    expected = gensims_distances(known, predictions, references)
    assert report.scores["wmd"] == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert "vectors.txt" in report.notes[-1]


def test_wmd_equals_gensims_on_real_glove(scored, shared):
    path = shared / "formats/glove.500.50d.txt"
    known = KeyedVectors.load_word2vec_format(path, no_header=True)
    predictions, references = sentences(0, [word for word in known.index_to_key if word.isalpha()])
    report = scored(predictions, references, f'wmd(vectors="{path}")')
    assert report.scores["wmd"] == pytest.approx(gensims_distances(known, predictions, references), abs=1e-6)


def test_undefined_distances_are_counted_and_left_out(scored, vectors):
    known, metric = vectors
    metrics = scored(["red cat", "dog", "", "zzz"], [["red cat"]] * 4, metric).metrics
    assert metrics["wmd"] == pytest.approx(known.wmdistance(["dog"], ["red", "cat"]) / 2)
    assert metrics["wmd-undefined"] == 2
    assert scored([""], [["cat"]], metric).to_dict()["metrics"]["wmd"] is None


def test_a_models_embedding_table_gives_a_word_the_mean_of_its_pieces(scored, tmp_path):
    tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "cat": 1, "##s": 2}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"embeddings.word_embeddings.weight": np.eye(3, dtype=np.float32)}, tmp_path / "model.safetensors")
    report = scored(["cats", "dog"], [["cat"]] * 2, f'wmd(vectors="{tmp_path}")')
    assert report.scores["wmd"] == pytest.approx([math.sqrt(2 - math.sqrt(2)), math.nan], nan_ok=True)


@pytest.mark.parametrize("content", [None, b"", b"just some words\n", b"2 2\ncat \xff\x00", b"dog 1 2\ncat 1\n"])
def test_what_is_no_file_of_vectors_is_refused(scored, tmp_path, content):
    if content is not None:
        (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(zoo.ZooError, match=r"Cannot read .*v\.txt"):
        scored(["cat"], [["dog"]], f'wmd(vectors="{tmp_path / "v.txt"}")')


def test_lengths_are_mean_words(scored):
    metrics = scored(["big red cat", ""], [["cat", "red cat"], ["dog"]], "length").metrics
    assert (metrics["length"], metrics["reference-length"]) == (1.5, 1.25)


@pytest.mark.parametrize(("name", "hint"), [("blue", "'bleu'"), ("bleu(smooting=1)", "'smoothing'")])
def test_a_misspelt_metric_gets_a_suggestion(scored, name, hint):
    with pytest.raises(zoo.ZooError, match=f"Did you mean {hint}"):
        scored(["a"], [["a"]], name)
