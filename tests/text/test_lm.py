"""`lm` and SmolVLM's two parts, against transformers' own classes."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import zoo
import zoo.testing
from zoo.model.building import outline

PHOTOS = [Image.fromarray(each) for each in np.random.default_rng(0).integers(256, size=(2, 40, 57, 3), dtype=np.uint8)]
PAIRS = [(PHOTOS[0], "Why?"), (PHOTOS[1], "What is on the left of the table?"), (PHOTOS[0], "Is it red?")]
MARKS = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>", "<image>", "<eos>"]
CHAT = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }} {{ turn.content }}<end_of_utterance>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant {% endif %}"
)
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES |= {"initializer_range": 0.3}
TEXT = {**SIZES, "num_key_value_heads": 2, "vocab_size": 263, "bos_token_id": None, "eos_token_id": None}
FAMILIES = {
    "llama": TEXT,
    "mistral": {**TEXT, "sliding_window": 6},
    "lfm2": {**TEXT, "layer_types": ["conv", "full_attention"]},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 200, "vocab_size": 263, "initializer_range": 0.3},
}

pytestmark = pytest.mark.filterwarnings("ignore:.*is untrained")


def byte_tokenizer(chat=None):
    """One merge, of a space and "W", shows whether a prompt was tokenised whole."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ĠW"]
    core = Tokenizer(models.BPE({piece: place for place, piece in enumerate(pieces)}, [("Ġ", "W")]))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(MARKS)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>", chat_template=chat)


def save_lm(folder, family="llama", chat=CHAT):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family])
    network, tokenizer = transformers.AutoModelForCausalLM.from_config(config).eval(), byte_tokenizer(chat)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network, tokenizer


def assert_same_logits(model, inputs, network):
    """Ours in one padded batch, with a cache; transformers' for each row alone, without."""
    examples = [zoo.Example(id=0, photo=zoo.Photo(photo), question=question) for photo, question in PAIRS]
    with torch.no_grad():
        steps = [model.head.start(model.context(model.collate(examples)))]
        for token in (40, 41):
            steps.append(model.head.step(steps[-1].state, torch.full([len(PAIRS)], token)))
        for row, (ids, pixels) in enumerate(inputs):
            expected = network(input_ids=torch.tensor([[*ids, 40, 41]]), **pixels).logits[0, -3:]
            torch.testing.assert_close(torch.stack([step.logits[row] for step in steps]), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_logits_are_the_language_models_own(family, tmp_path):
    network, tokenizer = save_lm(tmp_path, family)
    turns = [[{"role": "user", "content": question}] for _, question in PAIRS]
    inputs = [(tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"], {}) for turn in turns]
    model = zoo.build(f"none+lm(model={tmp_path})+none+genhead(tied=true)", device="cpu")
    assert_same_logits(model, inputs, network)
    assert tokenizer.convert_ids_to_tokens(model.text.tokenizer.stops) == ["<end_of_utterance>", "<eos>"]


def test_smolvlm_has_the_logits_of_transformers(tmp_path):
    torch.manual_seed(0)
    tokenizer = byte_tokenizer()
    config = transformers.Idefics3Config(
        vision_config={**SIZES, "image_size": 32, "patch_size": 4},
        text_config={**TEXT, "model_type": "llama"},
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=None,
    )
    network = transformers.Idefics3ForConditionalGeneration(config).eval()
    images = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": 128}, max_image_size={"longest_edge": 32}, do_image_splitting=False
    )
    for piece in (network, tokenizer, images):
        piece.save_pretrained(tmp_path / "release")
    processor, inputs = transformers.Idefics3Processor(images, tokenizer, image_seq_len=16), []
    for photo, question in PAIRS:
        prompt = f"<|im_start|>User:<image>{question}<end_of_utterance>\nAssistant:"
        encoded = processor(images=[photo], text=prompt, return_tensors="pt")
        inputs.append((encoded.input_ids[0].tolist(), {"pixel_values": encoded.pixel_values}))
    source = f"model={tmp_path / 'release'}"
    model = zoo.build(f"smolvlm({source},frozen=false)+smolvlm({source})+none+genhead(tied=true)", device="cpu")
    assert_same_logits(model, inputs, network)
    assert all(weight.is_meta for weight in outline(model.name).parameters())
    model.save(tmp_path / "saved")
    (tmp_path / "release").rename(tmp_path / "gone")
    assert_same_logits(zoo.load(tmp_path / "saved", device="cpu"), inputs, network)


@pytest.mark.parametrize(
    ("template", "order"),
    [("<regions><question>", "##hi"), ("a<regions>b<question>c", "a##bhic"), (r"<question>\n<regions>c", "hi\n##c")],
)
def test_the_real_regions_take_the_place_of_their_slot(template, order):
    text = zoo.build(f"vit+lm(template='{template}')+none+classifier", tiny=True, device="cpu").text
    question = zoo.Tokens.pad([text.tokenizer.encode_question(each).ids for each in ("hi", "longer")])
    features = [torch.randn(count, text.bridge.in_features) for count in (2, 5)]
    prompt = text.prompt(question, zoo.Regions.pad(features, [torch.zeros(len(each), 4) for each in features]))
    table, regions = text.network.get_input_embeddings().weight, iter(text.bridge(features[0]))
    expected = [next(regions) if each == "#" else table[text.tokenizer.tokenizer.encode(each)[0]] for each in order]
    assert prompt.mask[0].tolist() == [place < len(order) for place in range(prompt.mask.shape[1])]
    torch.testing.assert_close(prompt.embeddings[0, : len(order)], torch.stack(expected))


def test_a_question_keeps_its_place_and_its_marks_stay_text(tmp_path):
    _, theirs = save_lm(tmp_path, chat=None)
    tokenizer = zoo.build(f"none+lm(model={tmp_path},limit=10)+none+genhead").text.tokenizer
    plain, marked, long = map(tokenizer.encode_question, ["Why?", "a<eos>", "x" * 30])
    assert plain.ids == theirs.encode("Question: Why?\nAnswer:")
    assert "".join("Why?"[start:end] for start, end in plain.offsets) == "Why?"
    assert theirs.decode(marked.ids, skip_special_tokens=True) == "Question: a<eos>\nAnswer:"
    assert long.cut and theirs.decode(long.ids) == "Question: xxxxxxxxxx\nAnswer:"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vit+lm(template=hello)+coattn+genhead", "has <question> once"),
        ("vit+lm(template=<question>,regions=true)+none+genhead", "needs <regions>"),
        ("vit+lm+none+genhead", "no part looks at"),
    ],
)
def test_options_that_cannot_work_are_refused(name, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(name, tiny=True)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("t5", {}, "not a causal language model"),
        ("bert", {"architectures": ["BertForMaskedLM"]}, "masked language model"),
        ("mamba", {"hidden_size": 8, "num_hidden_layers": 1, "vocab_size": 8}, "no key-value cache"),
    ],
)
def test_models_that_cannot_work_are_refused(family, options, message, tmp_path):
    transformers.AutoConfig.for_model(family, **options).save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(f"none+lm(model={tmp_path})+none+genhead", pretrained=False)


def test_a_prompt_beyond_the_models_positions_is_refused(tmp_path):
    save_lm(tmp_path, "gpt2")
    text = zoo.build(f"none+lm(model={tmp_path},regions=true)+none+genhead", device="cpu").text
    regions = zoo.Regions.pad([torch.zeros(200, text.bridge.in_features)], [torch.zeros(200, 4)])
    with pytest.raises(zoo.ZooError, match="reads 200"):
        text(zoo.Tokens.pad([text.tokenizer.encode_question("Why?").ids]), regions, zoo.Wants())


@zoo.testing.parametrize("lm(regions=true,lora=2)")
def test_regions_as_tokens_with_adapters_conform(check):
    check()


def test_the_released_smollm2_answers_in_its_chat_format(online):
    answer = zoo.build("none+lm+none+genhead(tied=true)").ask(PHOTOS[0], "What is the capital of France?", top=1)
    assert "Paris" in answer.text
