"""A tower, a connector and a language model, exported and then opened by transformers' own classes."""

import re

import numpy as np
import pytest
import torch
import transformers as hf
from markers import FOLDER, holders
from PIL import Image
from small_vlms import TEXT, VISION
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import zoo

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8))
QUESTION, TIED = "Is it red?", "genhead(tied=true)"
LLAVA, IDEFICS = hf.LlavaForConditionalGeneration, hf.Idefics3ForConditionalGeneration
CHAT = (
    "{% for m in messages %}<bos>{{ m.role }} \"{{ '{{' }}\\\n{{ m.content }}<eos>\n{% endfor %}"
    "{% if add_generation_prompt %}<bos>assistant\n{% endif %}"
)

pytestmark = pytest.mark.filterwarnings("ignore:.*is untrained")


def byte_level(**options):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: place for place, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<bos>", eos_token="<eos>", **options)


def sentencepiece():
    """As Llama 2's, it opens a text with <bos> and a space."""
    letters = ["▁", "\n", *map(chr, range(33, 287))]
    core = Tokenizer(models.BPE({letter: place for place, letter in enumerate(letters)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(prepend_scheme="first"), decoders.Metaspace()
    core.add_special_tokens(["<bos>", "<eos>"])
    core.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 256)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<bos>", eos_token="<eos>")


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """Saves small checkpoints, and turns each $word of a name into its folder."""
    root = tmp_path_factory.mktemp(FOLDER)
    torch.manual_seed(0)

    def save(name, network, beside):
        with torch.no_grad():
            for weight in network.parameters():  # or every norm would be alike
                weight += 0.1 * torch.randn_like(weight)
        network.save_pretrained(root / name)
        beside.save_pretrained(root / name)

    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    for family, pixels in [("siglip", hf.SiglipImageProcessor()), ("clip", hf.CLIPImageProcessor())]:
        config = hf.AutoConfig.for_model(family, text_config=small, vision_config=VISION)
        save(family, hf.AutoModel.from_config(config), pixels)
    text = TEXT | {"vocab_size": 258, "pad_token_id": None}
    for name, config, tokenizer in [
        ("base", hf.LlamaConfig(**text, tie_word_embeddings=True), byte_level()),
        ("chat", hf.Qwen2Config(**text | {"vocab_size": 270}), byte_level(chat_template=CHAT)),
        ("pieces", hf.GraniteConfig(**text, logits_scaling=0.5), sentencepiece()),
        ("capped", hf.Gemma2Config(**text), byte_level()),
        ("biased", hf.PhiConfig(**text), byte_level()),
        ("gpt2", hf.GPT2Config(vocab_size=258, n_embd=32, n_layer=1, n_head=2, eos_token_id=257), byte_level()),
    ]:
        save(name, hf.AutoModelForCausalLM.from_config(config), tokenizer)
    return lambda name: name.replace("$", f"{root}/")


def tuned(name):
    """With every trainable weight and statistic moved, as if by training."""
    torch.manual_seed(0)
    model = zoo.build(name, device="cpu")
    model.max_tokens = 3
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.1 * torch.randn_like(weight)
        for key, statistic in model.named_buffers():
            if key.endswith((".mean", ".std")):
                statistic += torch.rand_like(statistic)
    return model


@pytest.mark.parametrize(
    ("name", "stock"),
    [
        (f"siglip(model=$siglip)+lm(model=$chat,lora=8)+mlp+{TIED}", LLAVA),
        (f"siglip(model=$siglip,size=48,standardise=true)+lm(model=$chat)+pixelshuffle(factor=3)+{TIED}", IDEFICS),
        (f"siglip(model=$siglip)+lm(model=$pieces)+pixelshuffle+{TIED}", IDEFICS),
        (f"clip(model=$clip,size=24,standardise=true)+lm(model=$base)+mlp+{TIED}", LLAVA),
        (f"clip(model=$clip,layer=-2)+lm(model=$pieces,template=<question> <regions>Say:)+mlp+{TIED}", LLAVA),
        (f"siglip(model=$siglip,layer=-1)+gpt2(model=$gpt2,lora=2)+mlp+{TIED}", LLAVA),
        ("llava(tower=$siglip,lm=$base)", LLAVA),
        ("nanovlm(tower=$siglip,lm=$base)", IDEFICS),
    ],
)
def test_the_stock_class_answers_as_the_model_does(name, stock, named, tmp_path):
    model = tuned(named(name))
    answer = model.ask(PHOTO, QUESTION)
    folder = model.export(tmp_path / "out", to="transformers")
    network = hf.AutoModelForImageTextToText.from_pretrained(folder)
    processor = hf.AutoProcessor.from_pretrained(folder, backend="pil")
    chats = [
        [{"role": "user", "content": [{"type": "text", "text": text}, {"type": "image", "image": PHOTO}]}]
        for text in (QUESTION, "What pads the first row?")
    ]
    options = {"tokenize": True, "return_dict": True, "return_tensors": "pt", "processor_kwargs": {"padding": True}}
    inputs = processor.apply_chat_template(chats, **options)
    output = network.generate(**inputs, output_logits=True, return_dict_in_generate=True)
    ids, known = output.sequences[0, inputs.input_ids.shape[1] :], model.text.output_layer().out_features
    confidence = torch.stack(output.logits)[:, 0, :known].softmax(1).gather(1, ids[:, None]).prod()
    assert type(network) is stock and not holders(folder, FOLDER)
    assert len({each.stat().st_mode for each in folder.iterdir() if each.is_file()}) == 1
    assert processor.decode(ids, skip_special_tokens=True).strip() == answer.text
    assert float(confidence) == pytest.approx(answer.confidence, rel=5e-3)
    assert model.ask(PHOTO, QUESTION).confidence == answer.confidence


def test_a_tiny_form_says_so_in_its_card_and_its_export(tmp_path):
    model = zoo.build(f"siglip+lm+pixelshuffle+{TIED}", tiny=True)
    for folder in (model.save(tmp_path / "saved"), model.export(tmp_path / "out", to="transformers", allow_changes=8)):
        assert "**tiny form**" in (folder / "README.md").read_text()


def test_a_saved_model_exports_a_template_for_whole_conversations_and_for_llama_cpp(named, cli, tmp_path):
    saved = tuned(named("nanovlm(tower=$siglip,lm=$base,dtype=bfloat16)")).save(tmp_path / FOLDER)
    assert cli("export", saved, "--to", "transformers", "--out", tmp_path / "out", "--allow-changes", 5)[0] == 0
    assert not holders(tmp_path / "out", FOLDER)
    marked = [{"type": "text", "text": "Who?"}, {"type": "media_marker", "text": "<__media_1__>"}]
    turns = [("system", "Be brief."), ("user", "Is 1 < 2?<__media_aB3__>"), ("assistant", "So."), ("user", marked)]
    turns = [{"role": role, "content": content} for role, content in turns]
    assert hf.AutoTokenizer.from_pretrained(tmp_path / "out").apply_chat_template(turns, tokenize=False) == (
        "<__media_aB3__>Question: Be brief.\nIs 1 < 2?\nAnswer: So.<eos><__media_1__>Question: Who?\nAnswer:"
    )


@pytest.mark.parametrize(
    ("name", "reason", "nearest"),
    [
        ("siglip(crop=0.9,grid=2)+lm+mlp+genhead", "crop=0.9,grid=2.*tied=false", "siglip+lm+mlp"),
        ("vit&clip+lm(lora=2)+mlp(whole=true)+" + TIED, "joined towers.*whole=true", "clip+lm(lora=2)+mlp"),
        ("siglip+gpt2+resampler+" + TIED, "fusion part resampler", "siglip+gpt2+mlp"),
        ("clip+lm+pixelshuffle+" + TIED, "Idefics3.*image part clip", "siglip+lm+pixelshuffle"),
        ("siglip(layer=-2)+lm(markers=false)+pixelshuffle+" + TIED, "layer.*markers", "siglip+lm+pixelshuffle"),
        ("siglip+lm(template=<regions><question>)+pixelshuffle+" + TIED, "template", "siglip+lm+pixelshuffle"),
        ("siglip+lm+pixelshuffle(factor=3)+" + TIED, "4×4 grid", "siglip(size=48)+lm+pixelshuffle(factor=3)"),
        ("siglip+gru+coattn+classifier", "text part gru.*--to onnx", "siglip+lm+mlp"),
    ],
)
def test_other_combinations_are_refused_with_the_nearest_name(name, reason, nearest, tmp_path):
    with pytest.raises(zoo.ZooError, match=f"to transformers: .*{reason}") as refusal:
        zoo.build(name, tiny=True).export(tmp_path, to="transformers")
    assert f"exports is '{nearest}+{TIED}'" in str(refusal.value) and not list(tmp_path.glob("[!.]*"))


@pytest.mark.parametrize(("model", "reason"), [("capped", "caps its logits"), ("biased", "adds a bias")])
def test_a_language_model_with_more_than_an_output_matrix_is_refused(model, reason, named, tmp_path):
    with pytest.raises(zoo.ZooError, match=f"{reason}.*{re.escape('+lm+mlp+')}"):
        zoo.build(named(f"llava(tower=$siglip,lm=${model})")).export(tmp_path, to="transformers")


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("siglip+lm+mlp+classifier", {"to": "onnx"}, "its connector, mlp"),
        ("siglip&resnet18(crop=0.5)+gru+coattn+classifier", {"to": "onnx"}, "each resize the photo"),
        (f"siglip+lm(lora=2)+mlp+{TIED}", {"to": "transformers", "adapter": True}, "Leave out --adapter"),
    ],
)
def test_forms_that_cannot_hold_such_parts_are_refused(name, options, reason, tmp_path):
    with pytest.raises(zoo.ZooError, match=reason):
        zoo.build(name, tiny=True).export(tmp_path, **options)
