"""The generic VLM parts, against transformers' own forward and generate."""

import json
import warnings

import numpy as np
import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image

import zoo

CHANCE = np.random.default_rng(0)
PHOTOS = [Image.fromarray(CHANCE.integers(256, size=(*size, 3), dtype=np.uint8)) for size in [(40, 90), (70, 66)]]
PAIRS = [(PHOTOS[0], "What is it?"), (PHOTOS[1], "Why?"), (PHOTOS[0], "How many of them are there?")]
TOKENS = 5

pytestmark = pytest.mark.usefixtures("short_answers")


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    small_vlms.write("Qwen3-VL", folder := tmp_path_factory.mktemp("qwen"))
    return folder


def examples(pairs, **more):
    return [zoo.Example(id=n, photo=zoo.Photo(photo), question=text, **more) for n, (photo, text) in enumerate(pairs)]


@torch.no_grad()
def decoded_logits(model, pairs, ids):
    step = model.head.start(model.context(model.collate(examples(pairs))))
    logits = [step.logits]
    for column in ids.T[:-1]:
        logits.append((step := model.head.step(step.state, column)).logits)
    return torch.stack(logits, 1)


@pytest.mark.parametrize("family", small_vlms.FAMILIES)
def test_each_family_gives_transformers_logits_answers_and_loss(family, tmp_path):
    network, processor = small_vlms.write(family, tmp_path)
    ids, logits = [], []
    for pair in PAIRS:
        inputs = {key: value for key, value in small_vlms.inputs(processor, *pair).items() if key != "labels"}
        options = {"max_new_tokens": TOKENS, "do_sample": False, "output_logits": True, "eos_token_id": 1499}
        output = network.generate(**inputs, **options, return_dict_in_generate=True)
        ids.append(output.sequences[0, -TOKENS:]), logits.append(torch.cat(output.logits))
    ids, logits = torch.stack(ids), torch.stack(logits)
    model = zoo.load(tmp_path)

    # With a photo that two questions share, with unlike photos, and alone.
    for rows in (slice(3), slice(2), slice(1, 2)):
        torch.testing.assert_close(decoded_logits(model, PAIRS[rows], ids[rows]), logits[rows], atol=1e-4, rtol=0)
    wanted = [processor.decode(row[: [*row, 257].index(257)], skip_special_tokens=True).strip() for row in ids.tolist()]
    answers = model.ask_many(PAIRS, max_tokens=TOKENS, attention=True)
    assert [answer.text for answer in answers] == wanted
    assert answers[1].attention.labels == ("Why?",) and answers[1].attention.weights.sum() == pytest.approx(1)

    rows = [*examples(PAIRS[:1], answers=("two",)), *examples(PAIRS[1:], answers=("it is",))]
    spelt = [[*model.head.tokenizer.encode_answer(row.answer), 257] for row in rows]
    losses = [
        torch.nn.functional.cross_entropy(decoded_logits(model, [pair], torch.tensor([own]))[0], torch.tensor(own))
        for pair, own in zip(PAIRS, spelt, strict=True)
    ]
    loss = model(model.collate(rows))
    torch.testing.assert_close(loss.totals / loss.counts, torch.stack(losses), atol=1e-4, rtol=0)


def test_the_route_for_transformers_before_5_18_gives_the_same_logits(tmp_path, monkeypatch):
    small_vlms.write("Qwen2-VL", tmp_path)  # whose features have one layout in both, unlike Qwen3-VL's deeper ones
    ids = torch.full((len(PAIRS), 2), 70)
    expected = decoded_logits(zoo.load(tmp_path), PAIRS, ids)
    monkeypatch.setattr("zoo_plugins.loading.vlm._HAS_SEAM", False)
    torch.testing.assert_close(decoded_logits(zoo.load(tmp_path), PAIRS, ids), expected)


def test_a_photos_tokens_are_read_once_for_all_its_questions_and_choices(qwen):
    model, read = zoo.load(qwen), []
    model.ask(PHOTOS[0], "?", max_tokens=1)
    model.text.network.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0]))
    model.image.network.base_model.visual.register_forward_hook(lambda *_: pytest.fail("the tower ran again"))
    answers = model.ask(PHOTOS[0], ["What?", "Why is that?", "Who?"], choices=["yes", "no", "maybe"])
    assert sum(int((ids == small_vlms.IMAGE).sum()) for ids in read) == len(answers[0].attention.boxes)
    assert answers[0].draw().width > 0


@pytest.mark.parametrize(("family", "tokens"), [("Qwen3-VL", 6), ("SmolVLM2", 4), ("InternVL", 12)])
def test_tokens_bounds_a_photo(family, tokens, tmp_path):
    small_vlms.write(family, tmp_path)
    free, bound = (zoo.build(f'vlm(model="{tmp_path}"{more})').image for more in ("", f",tokens={tokens}"))
    counts = [len(part.preprocess(zoo.Photo(PHOTOS[1]))["boxes"]) for part in (bound, free)]
    assert counts[0] <= tokens < counts[1]


def test_tokens_lie_where_the_processor_took_them_from(tmp_path):
    small_vlms.write("LLaVA", tmp_path / "cropped"), small_vlms.write("SmolVLM2", tmp_path / "tiled")
    cropped, tiled = (zoo.load(tmp_path / name).image for name in ("cropped", "tiled"))
    wide = zoo.Photo(Image.new("RGB", (200, 100)))
    torch.testing.assert_close(
        cropped.preprocess(wide)["boxes"][0], torch.tensor([0.25, 0, 0.375, 0.25]), atol=0.03, rtol=0
    )
    second_tile, whole = tiled.preprocess(wide)["boxes"][[4, 8]]
    torch.testing.assert_close(second_tile, torch.tensor([0.5, 0, 0.75, 0.5]), atol=0.03, rtol=0)
    torch.testing.assert_close(whole, torch.tensor([0, 0, 0.5, 0.5]), atol=0.03, rtol=0)
    with pytest.raises(zoo.ZooError, match=r"tokens=3 is too few.*at least 16"):
        zoo.build(f'vlm(model="{tmp_path / "cropped"}",tokens=3)').ask(wide, "What?")


def test_lora_in_bf16_trains_under_a_prompt_with_gradient_checkpointing_and_is_saved(qwen, tmp_path):
    rows, name = examples(PAIRS, answers=("red",)), f'vlm(model="{qwen}",lora=4,dtype=bfloat16)'
    settings = {"val": rows, "epochs": 3, "lr": 0.02, "prompt": "Say: {question}"}
    plain, run = (zoo.train(name, rows, gradient_checkpointing=each, **settings) for each in (False, True))
    losses = [epoch["loss"] for epoch in run.history[1:]]
    assert losses[-1] < losses[0] and losses == pytest.approx([epoch["loss"] for epoch in plain.history[1:]], rel=1e-2)
    again = zoo.load(run.model.save(tmp_path / "model"))
    assert again.prompt == "Say: {question}" and again.text.output_layer().weight.dtype == torch.bfloat16
    assert again.ask_many(PAIRS) == run.model.ask_many(PAIRS) != run.model.ask_many(PAIRS, prompt="{question}")


def test_trained_parts_spelt_out_do_not_warn_and_others_do(qwen):
    own = f'vlm(model="{qwen}")'
    with warnings.catch_warnings(action="error", category=zoo.ZooWarning):
        zoo.load(f'{own}+vlm(model="{qwen}",lora=2)+none+genhead(tied=true)').ask(*PAIRS[0], max_tokens=1)
    with pytest.warns(zoo.ZooWarning, match="untrained"):
        zoo.build(f"none+{own}+none+genhead(tied=true)").ask(*PAIRS[0], max_tokens=1)


def test_the_order_of_the_choices_changes_nothing_outside_a_benchmarks_protocol(qwen):
    model, counts = zoo.load(qwen), tuple("01234")
    (first,), (second,) = (model.ask_many(examples(PAIRS[:1], choices=each)) for each in (counts, counts[::-1]))
    assert (first.text, first.confidence) == (second.text, pytest.approx(second.confidence, abs=1e-5))


def test_a_chat_model_is_shown_a_benchmarks_choices_with_letters(qwen):
    model = zoo.load(qwen)
    (answer,) = model.ask_many(examples(PAIRS[:1], choices=("a cat", "a dog"), lettered=True))
    shown = "What is it?\nA. a cat\nB. a dog\nAnswer with the option's letter from the given choices directly."
    letters = [model.head.tokenizer.encode_answer(letter)[0] for letter in "AB"]
    shares = decoded_logits(model, [(PHOTOS[0], shown)], torch.zeros(1, 1))[0, 0, letters].softmax(0)
    assert (answer.question, answer.text) == ("What is it?", ["a cat", "a dog"][shares.argmax()])
    assert answer.confidence == pytest.approx(float(shares.max()), abs=1e-4)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (hf.LlamaConfig, "text-only"),
        (hf.Florence2Config, "encoder-decoder"),
        (hf.MllamaConfig, "not supported"),
        (lambda: hf.LlavaConfig(text_config={"hidden_size": 2**19, "num_hidden_layers": 2}), "of RAM, and"),
    ],
)
def test_a_model_that_cannot_work_is_refused_from_its_config_alone(config, reason, tmp_path, cli):
    config().save_pretrained(tmp_path)
    status, _, message = cli("ask", tmp_path, tmp_path / "config.json", "What?")
    assert status == 2 and reason in message


def test_no_code_of_a_repository_is_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}))
    with pytest.raises(zoo.ZooError, match="custom code"):
        zoo.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "config",
    [
        lambda: hf.Gemma2Config(**small_vlms.TEXT, final_logit_softcapping=2.0),
        lambda: hf.GraniteConfig(**small_vlms.TEXT, logits_scaling=8.0),
        lambda: hf.CohereConfig(**small_vlms.TEXT, logit_scale=0.0625),
    ],
)
def test_a_language_models_logits_are_scaled_and_capped_as_its_own_are(config, tmp_path):
    hf.AutoModelForCausalLM.from_config(config()).save_pretrained(tmp_path)
    small_vlms.tokenizer().save_pretrained(tmp_path)
    model = zoo.build(f'none+lm(model="{tmp_path}")+none+genhead(tied=true)')
    ids = model.collate(examples(PAIRS[:1])).question.ids
    wanted = hf.AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits[:, -1:]
    torch.testing.assert_close(decoded_logits(model, PAIRS[:1], torch.zeros(1, 1)), wanted, atol=1e-4, rtol=0)


def test_the_limit_on_an_answer_follows_the_references_and_overflow_is_an_error(qwen):
    model = zoo.load(qwen)
    [long] = examples(PAIRS[:1], answers=("word " * 8,))
    short, full = (zoo.evaluate(model, [long], max_tokens=limit).predictions[0] for limit in (5, None))
    assert short.cut and len(short.text) <= 5 and len(full.text) > 40
    model.text.output_layer().weight.data[0] = torch.inf
    with pytest.raises(zoo.ZooError, match="--precision"):
        model.ask(*PAIRS[0])
