"""Several photos, none, and earlier turns, against transformers' own chat templates and forward passes."""

from dataclasses import replace

import numpy as np
import pytest
import small_vlms
import torch
from PIL import Image

import zoo

CHANCE = np.random.default_rng(0)
A, B, C = (Image.fromarray(CHANCE.integers(256, size=(*s, 3), dtype=np.uint8)) for s in [(40, 90), (70, 66), (33, 33)])
# What the zoo is asked, and the same as messages.
CASES = [
    ({"photos": (A, B, C), "question": "What changed?"}, [[A, B, C, "What changed?"]]),
    ({"question": "Who is it?"}, [["Who is it?"]]),
    ({"photos": (B,), "question": "Why?"}, [[B, "Why?"]]),
    (
        {"photos": (A, C), "question": "Is <image_2> like <Image1>, or <image 2>?"},
        [["Is ", C, " like ", A, ", or image 2?"]],
    ),
    (
        {"photos": (A, B), "question": "And <image 2>", "history": [("Is it safe?", "No."), ("Why?", "It is hot.")]},
        [[A, "Is it safe?"], ["No."], ["Why?"], ["It is hot."], ["And ", B]],
    ),
]
EXAMPLES = [zoo.Example(id=number, **asked) for number, (asked, _) in enumerate(CASES)]
REFUSED = {"PaliGemma": [0, 1, 3, 4], "LLaVA-OneVision": [0, 3, 4]}


def messages(turns):
    def item(each):
        return {"type": "text", "text": each} if isinstance(each, str) else {"type": "image", "image": each}

    return [
        {"role": "assistant" if n % 2 else "user", "content": list(map(item, turn))} for n, turn in enumerate(turns)
    ]


@torch.no_grad()
def two_steps(model, examples):
    first = model.head.start(model.context(model.collate(examples)))
    return torch.stack([first.logits, model.head.step(first.state, torch.full([len(examples)], 65)).logits], dim=1)


@pytest.mark.parametrize("family", small_vlms.FAMILIES)
@torch.no_grad()
def test_each_family_gives_transformers_logits_alone_and_in_a_mixed_batch(family, tmp_path):
    network, processor = small_vlms.write(family, tmp_path)
    model, refused = zoo.load(tmp_path), REFUSED.get(family, [])
    for place in refused:
        with pytest.raises(zoo.ZooError, match='Try "vlm"'):
            model.ask_many([EXAMPLES[place]])
    if not processor.chat_template:
        return
    places, wanted = [place for place in range(len(CASES)) if place not in refused], []
    for place in places:
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
        inputs = processor.apply_chat_template(messages(CASES[place][1]), **options)
        steps = {"max_new_tokens": 2, "do_sample": False, "prefix_allowed_tokens_fn": lambda *_: [65]}
        wanted.append(
            torch.cat(network.generate(**inputs, **steps, output_logits=True, return_dict_in_generate=True).logits)
        )
        torch.testing.assert_close(two_steps(model, [EXAMPLES[place]])[0], wanted[-1], atol=1e-4, rtol=0)
    rows = [EXAMPLES[place] for place in places]
    torch.testing.assert_close(two_steps(model, rows), torch.stack(wanted), atol=1e-4, rtol=0)
    loss = model(model.collate([replace(row, answers=("b",)) for row in rows]))
    expected = -torch.stack(wanted).log_softmax(-1)[:, [0, 1], [65, 257]].sum(1)
    torch.testing.assert_close(loss.totals, expected, atol=1e-3, rtol=0)


def trained_form(name):
    torch.manual_seed(0)
    model = zoo.build(name, tiny=True, device="cpu")
    model.prepare(rows := [replace(each, answers=("ab"[each.id % 2],)) for each in EXAMPLES])
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    model.trained = True
    return model, rows


@pytest.mark.parametrize(
    "name",
    [
        "siglip+gru+dotattn+classifier",
        "siglip(standardise=true)+lm+coattn+genhead",
        "resnet18+gru+stacked+attnlstm",
        "siglip+lm+pixelshuffle+genhead(tied=true)",
        "siglip+gpt2+resampler+genhead",
        "smolvlm",
    ],
)
def test_a_row_is_the_same_in_any_batch_and_depends_on_its_photos_order_and_history(name):
    model, rows = trained_form(name)

    def losses(rows):
        return model(model.collate(rows)).totals

    torch.testing.assert_close(losses(rows), torch.cat([losses([row]) for row in rows]), atol=1e-4, rtol=1e-4)
    losses(rows[1:2]).sum().backward()
    assert abs(losses([replace(rows[0], photos=(B, A, C))]) - losses(rows[:1])) > 1e-5
    assert abs(losses([replace(rows[4], history=[("Is it safe?", "b")])]) - losses(rows[4:])) > 1e-5
    answers = model.ask_many(EXAMPLES, max_tokens=2, attention=True)
    assert answers[1].attention is None and set(answers[3].attention.photo_index) == {0, 1}
    assert answers[0].draw().height > answers[2].draw().height / 2


def test_a_connectors_tokens_stand_where_the_markers_do_and_typed_tokens_stay_text():
    model, _ = trained_form("siglip(grid=1)+lm(markers=false)+linear+genhead(tied=true)")
    example = zoo.Example(id=0, photos=(A, B), question="<image 2> or <image 1>?", history=[("<|end|>", "no")])
    batch, tokenizer = model.collate([example]), model.text.tokenizer.tokenizer
    ids = batch.question.ids[0].tolist()
    assert [tokenizer.decode(piece) for piece in np.split(ids, batch.question.slots[0].tolist())] == [
        "Question: <|end|>\nAnswer: no<|end|>\n",
        "\nQuestion:  or ",
        "?\nAnswer:",
    ]
    assert ids.count(tokenizer.eos_token_id) == 1 and batch.photo_of_row.tolist() == [[1, 0]]
    looked = model.ask_many([example], max_tokens=1, attention=True)[0].attention
    assert looked.labels == ("or", "?") and looked.photo_index.tolist() == [1, 0]


def test_each_photo_is_encoded_once_and_photos_that_share_a_question_are_held_out_together(tmp_path):
    model, _ = trained_form("resnet18+gru+stacked+classifier")
    photos = [zoo.Photo(CHANCE.integers(256, size=(32, 32, 3), dtype=np.uint8), id=str(n)) for n in range(11)]
    model.ask(A, "What?")  # which fingerprints the encoder
    encoded = []
    model.image.register_forward_hook(lambda _, given, __: encoded.append(len(given[0])))
    model.ask_many([([photos[0], other], "Same?") for other in photos[1:]])
    model.ask([photos[0], photos[1]], "Why?", history=[("Same?", model.ask(photos[0], "What?"))])
    assert sum(encoded) == 11
    pairs = [(0, 1), (2, 1), (3, 2), (4, 5), (6, 5), (7, 8), (9, 10)]
    data = zoo.Dataset(zoo.Example(id=f"{a}{b}", photos=(photos[a], photos[b]), question="?") for a, b in pairs)
    for share in (0.2, 0.5, 0.8):
        train, val = ({photo.id for photo in each.photos()} for each in zoo.data.splits.hold_out(data, share))
        assert train and val and not train & val


@pytest.mark.parametrize(
    ("name", "photos", "options", "message"),
    [
        ("blip-vqa", [A, B], {}, r"takes exactly one photo, not 2\. Try 'vlm'"),
        ("resnet18+lxmert+none+classifier", A, {"history": [("a", "b")]}, r"no earlier turns\. Try 'resnet18\+vlbert"),
        ("smolvlm", [A] * 65, {}, "the limit is 64"),
        ("smolvlm", A, {"history": ["Is it safe?", "No."]}, "pairs of texts"),
        ("smolvlm", [], {}, "<image 1> names no photo"),
        ("smolvlm", A, {"temperature": 1, "beams": 2}, "do not go together"),
    ],
)
def test_what_cannot_be_asked_is_refused(name, photos, options, message):
    (model := zoo.build(name, tiny=True)).prepare([zoo.Example(id=0, photo=A, question="Why?", answers=("so",))])
    model.trained = True
    with pytest.raises(zoo.ZooError, match=message):
        model.ask(photos, "What is <image 1>?", **options)


def test_sampling_follows_the_models_probabilities_and_its_seed_whatever_the_batch():
    model, _ = trained_form("siglip+gru+dotattn+gru")
    with torch.no_grad():
        shares = model.head.start(model.context(model.collate(EXAMPLES[2:3]))).logits.softmax(-1)[0]
    drawn = [
        each.confidence for each in model.ask_many(EXAMPLES[2:3] * 2000, temperature=1, max_tokens=1, batch_size=2000)
    ]
    assert np.isclose(drawn, float(shares.max())).mean() == pytest.approx(float(shares.max()), abs=0.06)
    greedy = [each.text for each in model.ask_many(EXAMPLES)]
    assert [each.text for each in model.ask_many(EXAMPLES, temperature=1, top_p=1e-6)] == greedy
    one, again, other = (
        [each.text for each in model.ask_many(EXAMPLES, temperature=2, seed=seed, batch_size=size)]
        for seed, size in [(1, 32), (1, 1), (2, 32)]
    )
    assert one == again != other


@pytest.mark.parametrize("options", [{}, {"temperature": 3, "seed": 0}, {"beams": 2}, {"choices": ["a b", "c"]}])
def test_streamed_pieces_add_up_to_the_answer(options):
    (model, _), pieces = trained_form("siglip+lm+mlp+genhead(tied=true)"), []
    answer = model.ask([A, B], "Why?", max_tokens=40, on_text=pieces.append, **options)
    assert "".join(pieces) == answer.text and (len(pieces) > 1 or "temperature" not in options)
