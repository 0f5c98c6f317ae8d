"""What a language model reads and is taught: an answer's tokens, thinking, and long questions."""

import json
import string

import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

import zoo
from zoo.catalog import lookup

PHOTO = Image.new("RGB", (40, 40), "red")
TURNS = "{% for m in messages %}<bos>{{ m.role }}: {{ m.content }}<eos>\n{% endfor %}"
ENDINGS = {
    "on request": "{{ '<think>\\n\\n</think>\\n\\n' if enable_thinking is false else '<think>\\n' }}",
    "always": "{{ '<think>\\n' }}",
    "by itself": "{{ '<think>\\n\\n</think>\\n\\n' if enable_thinking is false }}",
}
TEXTS = list({entry.target: entry.name for entry in lookup.entries("text") if entry.plugin == "builtin"}.values())

pytestmark = [pytest.mark.filterwarnings("ignore:.*is untrained"), pytest.mark.usefixtures("short_answers")]


def save_lm(folder, tokenizer, chat):
    hf.LlamaForCausalLM(hf.LlamaConfig(**small_vlms.TEXT)).save_pretrained(folder)
    tokenizer.chat_template = chat
    tokenizer.save_pretrained(folder)


def lm(folder, options=""):
    return zoo.build(f"none+lm(model={folder}{options})+none+genhead(tied=true)")


def example(question, answer="a", **more):
    return zoo.Example(id=0, photo=zoo.Photo(PHOTO), question=question, answers=(answer,), **more)


def as_of_the_first_release(folder):
    manifest = json.loads((folder / "zoo.json").read_text())
    for key in ("thinking", "verbatim"):
        del manifest["parts"]["text"]["spec"][key]
    (folder / "zoo.json").write_text(json.dumps(manifest | {"format": 1}))
    return zoo.load(folder)


def sentencepiece(scheme):
    """As Llama 2's: it puts "▁" before the text, or before each stretch between special tokens."""
    pieces = ["▁", *string.printable, "▁A", "▁r"]
    core = Tokenizer(models.BPE({piece: place for place, piece in enumerate(pieces)}, [("▁", "A"), ("▁", "r")]))
    if scheme == "legacy":
        core.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    core.decoder = decoders.Metaspace()
    core.add_special_tokens(["<bos>", "<eos>"])
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>")


@pytest.mark.parametrize("scheme", ["legacy", "first"])
@pytest.mark.parametrize(("ending", "space"), [("ASSISTANT:", " "), ("assistant\n", ""), ("<bos>", "")])
def test_an_answers_tokens_are_those_that_follow_the_prompt(scheme, ending, space, tmp_path):
    save_lm(tmp_path, theirs := sentencepiece(scheme), TURNS + f"{{{{ {ending!r} if add_generation_prompt }}}}")
    ours = lm(tmp_path).text.tokenizer
    for answer in ("A", "red", "2 Apples"):
        together = theirs.encode(f"<bos>user: Why?<eos>\n{ending}{space}{answer}")
        assert [*ours.encode_question("Why?").ids, *ours.encode_answer(answer)] == together
        assert ours.decode(ours.encode_answer(answer)) == answer
    assert ours.decode(ours.encode_answer("a<eos>")) == "a<eos>"


def test_a_prompt_that_ends_in_a_space_gets_no_second_one(tmp_path):
    save_lm(tmp_path, theirs := sentencepiece("legacy"), TURNS + "{{ 'ASSISTANT: ' if add_generation_prompt }}")
    assert theirs.convert_ids_to_tokens(lm(tmp_path).text.tokenizer.encode_answer("A")) == ["A"]


def test_a_model_of_the_first_release_keeps_the_prompt_and_the_tokens_that_it_learnt(tmp_path):
    save_lm(tmp_path / "lm", theirs := sentencepiece("legacy"), TURNS + "{{ 'ASSISTANT:' if add_generation_prompt }}")
    model = as_of_the_first_release(lm(tmp_path / "lm").save(tmp_path / "saved"))
    for each in (model, zoo.load(model.save(tmp_path / "again"))):
        assert theirs.convert_ids_to_tokens(each.text.tokenizer.encode_answer("A")) == ["▁", "▁A"]
    _, processor = thinking_vlm(tmp_path / "vlm")
    model = as_of_the_first_release(zoo.load(tmp_path / "vlm").save(tmp_path / "thinker"))
    assert processor.decode(model.text.tokenizer.encode_question("Why?").ids).endswith("<think>\n")


@pytest.mark.parametrize("marks", [(), ("<think>", "</think>")])
@pytest.mark.parametrize("opens", ENDINGS)
def test_an_answer_is_read_and_taught_after_the_think_block(opens, marks, tmp_path):
    chat = TURNS + f"{{% if add_generation_prompt %}}<bos>assistant: {ENDINGS[opens]}{{% endif %}}\n"
    save_lm(tmp_path, theirs := small_vlms.tokenizer(*marks), chat)
    plain, thinking = (lm(tmp_path, options).text.tokenizer for options in ("", ",thinking=true"))
    asked = "<bos>user: Why?<eos>\n<bos>assistant: <think>\n"
    for ours, prompt in ((plain, f"{asked}\n</think>\n\n"), (thinking, asked)):
        ids = ours.encode_question("Why?").ids
        assert theirs.decode(ids) == prompt
        assert theirs.decode([*ids, *ours.encode_answer("red")]) == f"{asked}\n</think>\n\nred"
    assert thinking.decode(theirs.encode("Blue? No.\n</think>\n\nred")) == "red"
    assert thinking.decode(theirs.encode("Blue? Or")) == ""


def test_thinking_is_refused_for_a_model_that_has_none():
    with pytest.raises(zoo.ZooError, match="no <think> block"):
        zoo.build("vlm(thinking=true)", tiny=True)


def thinking_vlm(folder):
    """Its format also says before the photo whether to think."""
    network, processor = small_vlms.write("Qwen3-VL", folder)
    processor.chat_template = (
        "{{ '/no_think' if enable_thinking is false else '/think' }}"
        f"{processor.chat_template}{{% if add_generation_prompt %}}{ENDINGS['on request']}{{% endif %}}"
    )
    processor.save_pretrained(folder)
    return network, processor


@pytest.mark.parametrize("thinking", [False, True])
def test_a_vlm_and_its_export_read_the_prompt_that_transformers_writes_for_each_mode(thinking, tmp_path):
    network, processor = thinking_vlm(tmp_path / "base")
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Why?"}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True, enable_thinking=thinking)
    model = zoo.load(f"vlm(model={tmp_path / 'base'},thinking={thinking})")
    with torch.no_grad():
        expected = network(**processor(images=[PHOTO], text=[prompt], return_tensors="pt")).logits[0, -1]
        for count in (1, 2):
            ours = model.head.start(model.context(model.collate([example("Why?")] * count))).logits[0]
            torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)
    exported = hf.AutoProcessor.from_pretrained(model.export(tmp_path / "out", to="transformers"))
    assert exported.apply_chat_template([turn], add_generation_prompt=True) == prompt


@pytest.mark.parametrize("text", [each for each in TEXTS if each != "none"])
def test_a_question_is_read_whole_up_to_the_models_positions_and_refused_past_them(text):
    model = zoo.build(f"none+{text}+none+classifier", tiny=True)
    model.prepare([example("? !", "a"), example("b", "b")])
    tokenizer = model.text.tokenizer
    room = tokenizer.question_limit
    if room is None:
        assert len(tokenizer.encode_question("b " * 3000).ids) == 3000
        return
    longest = "?" * (room - len(tokenizer.encode_question("?").ids))
    if text not in ("vlm", "smolvlm"):  # whose photo takes positions too
        first, second = (model.ask(PHOTO, longest + last, attention=False) for last in "ab")
        assert first.confidence != second.confidence and not first.question_cut
    assert len(tokenizer.encode_question(longest + "a").ids) == room
    for encode in (tokenizer.encode_question, lambda question: list(tokenizer.question_ids([question]))):
        with pytest.raises(zoo.ZooError, match=f"takes {room + 1:,} tokens, and the text model has room for {room:,}"):
            encode(longest + "ab")


@pytest.mark.parametrize("text", ["vlm", "lm(regions=true)"])
def test_a_photos_tokens_count_towards_the_positions(text):
    model = zoo.build(f"vlm+{text}+none+genhead", tiny=True)
    tokenizer = model.text.tokenizer
    question = "?" * (tokenizer.question_limit - len(tokenizer.encode_question("?").ids) + 1)
    with pytest.raises(
        zoo.ZooError, match=r"The photos, the question and the answer take 2,0\d\d tokens.* reads 2,048"
    ):
        model.ask(PHOTO, question)


@pytest.mark.parametrize("text", ["gpt2", "bert", "vlbert"])
def test_an_answer_has_the_room_that_its_own_question_leaves(text):
    model = zoo.build(f"none+{text}+none+genhead", tiny=True)
    tokenizer = model.text.tokenizer
    model.head.output.bias.data[tokenizer.encode_answer("x")[-1]] = 100
    long = "?" * (tokenizer.positions - 4 - len(tokenizer.encode_question("?").ids) + 1)
    pairs = [(PHOTO, long), (PHOTO, "Why?")]
    assert [(each.text, each.cut) for each in model.ask_many(pairs)] == [("x" * 4, True), ("x" * 20, True)]
    model.head.output.bias.data.zero_()

    rows = [example(long, "ab", choices=("a", "ab")), example("Why?", "a" * 30, choices=("a", "a" * 30))]
    torch.testing.assert_close(model(model.collate(rows)).totals[0], model(model.collate(rows[:1])).totals[0])
    assert model.ask_many(rows)[0].confidence == pytest.approx(model.ask_many(rows[:1])[0].confidence, abs=1e-4)
    with pytest.raises(zoo.ZooError, match="has room for 4"):
        model.collate([example(long, "abcde")])


def test_a_saved_model_keeps_its_limit_and_a_limit_cuts_within_the_positions(tmp_path):
    folder = zoo.build("none+siglip(limit=128)+none+classifier", tiny=True).save(tmp_path)
    encoded = zoo.load(folder).text.tokenizer.encode_question("?" * 500)
    assert encoded.cut and len(encoded.ids) == 64
