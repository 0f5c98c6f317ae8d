"""ViLT's three parts, against transformers' own class."""

import string

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import zoo

pytestmark = pytest.mark.filterwarnings("error::zoo.ZooWarning")

LABELS = ["net", "yes", "2", "red"]
SHAPES = [(40, 56), (90, 30), (33, 33)]
PHOTOS = [Image.fromarray(np.random.default_rng(0).integers(256, size=(*each, 3), dtype=np.uint8)) for each in SHAPES]
ROWS = [(PHOTOS[n], question) for n, question in [(0, "a b ?"), (1, "d e f g h i j ?"), (0, "o p q r ?"), (2, "u")]]
EXAMPLES = [
    zoo.Example(id=number, photo=zoo.Photo(photo), question=question, answers=("cat",))
    for number, (photo, question) in enumerate(ROWS)
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A small random checkpoint as transformers saves it, and a function that gives its outputs."""
    folder = tmp_path_factory.mktemp("vilt")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", *string.ascii_lowercase]
    processor = transformers.ViltProcessor(
        transformers.ViltImageProcessor(size={"shortest_edge": 48}, size_divisor=8),
        transformers.BertTokenizer(vocab={word: place for place, word in enumerate(words)}),
    )
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.ViltConfig(
        **sizes, vocab_size=len(words), image_size=32, patch_size=8, id2label=dict(enumerate(LABELS))
    )
    torch.manual_seed(0)
    network = transformers.ViltForQuestionAnswering(config).eval().requires_grad_(False)
    for weight in network.parameters():  # the class token and the positions start at zero
        weight += 0.2 * torch.randn_like(weight)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)

    def logits(rows, **options):
        photos, questions = map(list, zip(*rows, strict=True))
        return network(**processor(images=photos, text=questions, padding=True, return_tensors="pt", **options)).logits

    return folder, logits


def name(folder, image="", text=""):
    return f"vilt(model={folder}{image})+vilt(model={folder}{text})+none+vilt(model={folder})"


@torch.no_grad()
def logits_of(model, examples):
    return model.head.classifier.logits(model.eval().context(model.collate(examples)))


def test_logits_are_transformers_alone_and_in_a_batch_of_unlike_photos(release):
    folder, logits = release
    model = zoo.build(name(folder, image=",frozen=false"))  # the cache would round the patches to half precision
    torch.testing.assert_close(logits_of(model, EXAMPLES), logits(ROWS), atol=1e-4, rtol=0)
    for example, row in zip(EXAMPLES, ROWS, strict=True):
        torch.testing.assert_close(logits_of(model, [example]), logits([row]), atol=1e-4, rtol=0)


def test_the_recipe_answers_from_id2label_and_survives_saving(release, tmp_path):
    folder, logits = release
    model, best = zoo.load(f"vilt-vqa(model={folder})"), logits(ROWS).sigmoid().max(1)
    answers = model.ask_many(ROWS)
    assert [answer.text for answer in answers] == [LABELS[place] for place in best.indices]
    assert [answer.confidence for answer in answers] == pytest.approx(best.values.tolist(), abs=1e-3)
    assert zoo.load(model.save(tmp_path / "saved")).ask_many(ROWS) == answers


def test_a_long_question_is_refused_or_with_a_limit_cut_as_the_processor_cuts_it(release):
    folder, logits = release
    question = " ".join(string.ascii_lowercase * 2)
    example = zoo.Example(id=0, photo=zoo.Photo(PHOTOS[0]), question=question, answers=("yes",))
    with pytest.raises(zoo.ZooError, match="takes 54 tokens, and the text model has room for 40"):
        logits_of(zoo.build(name(folder)), [example])
    given = logits_of(zoo.build(name(folder, image=",frozen=false").replace("+vilt(", "+vilt(limit=99,", 1)), [example])
    expected = logits([(PHOTOS[0], question)], truncation=True, max_length=40)
    torch.testing.assert_close(given, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("size", "grid"), [((90, 60), (6, 9)), ((2000, 3), (1, 9)), ((1, 700), (9, 1))])
def test_attention_lies_on_a_grid_of_the_photos_aspect(release, size, grid):
    model = zoo.load(f"vilt-vqa(model={release[0]})")
    attention = model.ask(Image.new("RGB", size, "red"), "a b", attention=True).attention
    assert (len(attention.boxes), attention.labels) == (1 + grid[0] * grid[1], ("a", "b"))
    assert attention.boxes[:2].flatten() == pytest.approx([0, 0, 1, 1, 0, 0, 1 / grid[1], 1 / grid[0]])
    assert attention.weights.sum(1) == pytest.approx(1)


def test_lora_and_new_answers_start_from_the_checkpoints_logits(release):
    folder, logits = release
    model = zoo.build(name(folder, image=",frozen=false", text=",lora=2"))
    model.prepare(zoo.Dataset(EXAMPLES))
    assert model.answers == [*LABELS, "cat"]
    torch.testing.assert_close(logits_of(model, EXAMPLES)[:, :-1], logits(ROWS), atol=1e-4, rtol=0)
    learning = [key for key, weight in model.text.named_parameters() if weight.requires_grad]
    assert learning and all("lora_" in key for key in learning)


def test_a_checkpoint_that_does_not_fit_is_refused(release, tmp_path):
    with pytest.raises(zoo.ZooError, match="reads a width of 32, and is given 8"):
        zoo.build(f"none+gru(dim=8)+none+vilt(model={release[0]})")
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match="is a bert model, not a ViLT"):
        zoo.load(f"vilt-vqa(model={tmp_path})")
