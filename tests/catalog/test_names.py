"""The grammar of names, through `zoo.build`, on parts that cost nothing to build."""

import random

import pytest
from testing.sound_parts import Fusion, Image, Scorer, Text

import zoo

AWKWARD = "aZ09 +,()=:'\"\\/{}*$é猫\t\n.-_"
pytestmark = pytest.mark.filterwarnings("ignore:Initializing zero-element tensors")


@pytest.fixture(autouse=True)
def _parts(site):
    @zoo.register
    class Mix(Fusion):
        class Spec(Fusion.Spec):
            label: str = "plain"
            count: int = 1
            rate: float = 0.5
            flag: bool = False

    for word, part in (("eye", Image), ("ear", Text), ("pick", Scorer)):
        zoo.register(word)(part)


def build(fusion):
    return zoo.build(f"eye+ear+{fusion}+pick", device="cpu")


def spelling(chance, values):
    """One of the many ways to write a name."""

    def word(text):
        return "".join(chance.choice([letter, letter.upper()]) for letter in text)

    def value(given):
        quote = chance.choice(["'", '"'] if isinstance(given, str) else ["'", '"', ""])
        return quote + (str(given).replace(quote, quote * 2) if quote else str(given)) + quote

    options = []
    for key in chance.sample(list(values), len(values)):
        options += [",", word(key), "=", value(values[key])]
    owner = chance.choice([[], [word("local"), ":"]])
    marks = [word("eye"), "+", word("ear"), "+", *owner, word("mix"), "(", *options[1:], ")", "+", word("pick"), ""]
    return "".join(" " * chance.randrange(3) + mark for mark in marks)


def test_case_spaces_order_and_quotes_change_nothing_and_the_canonical_name_round_trips():
    chance = random.Random(0)
    for _ in range(80):
        values = {
            "label": "".join(chance.choices(AWKWARD, k=chance.randrange(9))),
            "count": chance.randint(-3, 3),
            "rate": chance.choice([0.5, 1e-7, 2.5e20, chance.random()]),
            "flag": chance.random() < 0.5,
        }
        values = dict(chance.sample(list(values.items()), chance.randint(0, 4)))
        first, second = (zoo.build(spelling(chance, values), device="cpu") for _ in range(2))
        again = zoo.build(first.name, device="cpu")
        assert {key: getattr(first.fusion.spec, key) for key in values} == values
        assert first.name == second.name == again.name
        assert first.fusion.spec == second.fusion.spec == again.fusion.spec


def test_the_canonical_name_sorts_options_and_drops_defaults():
    assert build("MIX( rate=.25, Flag=false, count=02 )").name == "eye+ear+mix(count=2,rate=0.25)+pick"


@pytest.mark.parametrize(
    "value", ["no", "007", "1e3", "null", "Org/Model-v1.5", r"C:\new\table.tsv", "a+b", "two words"]
)
def test_a_value_is_converted_by_the_spec_and_not_by_yaml(value):
    assert build(f"mix(label={value})").fusion.spec.label == value


def test_a_damaged_name_is_refused_with_a_zoo_error_or_still_round_trips():
    chance, refused = random.Random(1), 0
    for _ in range(600):
        letters = list("eye+ear+local:mix(label='a,b',count=2,rate=0.1)+pick")
        for _ in range(chance.randint(1, 4)):
            place = chance.randrange(len(letters))
            letters[place : place + chance.randrange(3)] = chance.choices(AWKWARD + "\0İ", k=chance.randrange(3))
        try:
            name = zoo.build("".join(letters), device="cpu").name
        except zoo.ZooError:
            refused += 1
        else:
            assert zoo.build(name, device="cpu").name == name
    assert 300 < refused < 600


def test_any_run_of_words_and_marks_is_refused_with_a_zoo_error_or_round_trips():
    values = ["1", "-0", "1e999", "9" * 5000, "none", "'", '""', "~x", "$a", "\0", "\ud800", "٣", "{a,b}", "x" * 300]
    keys = ["label", "count", "rate", "flag", "frozen", "pretrained", "model_config", "__class__", "é", ""]
    chance, built = random.Random(2), 0
    for _ in range(600):
        options = ",".join(f"{chance.choice(keys)}={chance.choice(values)}" for _ in range(chance.randrange(3)))
        word = chance.choice(["mix", "mix", "mix", "local:mix", ":mix", "a:b:mix", "*", "eye"])
        try:
            model = zoo.build(chance.choice([f"eye+ear+{word}({options})+pick"] * 5 + [f"vggpt2({options})+"]))
        except zoo.ZooError:
            continue
        built += 1
        assert zoo.build(model.name).fusion.spec == model.fusion.spec
    assert 50 < built < 400


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vgg11+gpt2+coattn(haeds=4)+genhead", "no option 'haeds'. Did you mean 'heads'"),
        ("vgg11+gpt2+coatn+genhead", "Did you mean 'coattn'"),
        ("gpt2+vgg11+coattn+genhead", "'gpt2' is listed under text"),
        ("vgg+gpt2+coattn+genhead", "no image called 'vgg'"),
        ("vggpt", "Did you mean 'vggpt2'"),
        ("eye+ear+pick", "has 3 parts"),
        ("eye+ear+mix+pick+pick", "has 5 parts"),
        ("", "expected a part's name"),
        ("eye+ear++pick", "expected a part's name"),
        ("eye+ear+mix(count=2+pick", "expected ',' or '\\)'"),
        ("eye+ear+mix(count)+pick", "key=value"),
        ("eye+ear+mix(count=)+pick", "a value for 'count'"),
        ("eye+ear+mix(label='a)+pick", "a value for 'label'"),
        ("eye+ear+mix(count=1,COUNT=2)+pick", "given twice"),
        ("eye+ear+mix(count=many)+pick", "count='many'"),
        ("eye+ear+mix(rate=nan)+pick", "finite"),
        ("eye+ear+absent:mix+pick", "no fusion called 'absent:mix'"),
        pytest.param("eye+" * 5000, "at most 10,000", id="overlong"),
    ],
)
def test_a_mistake_is_named(name, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(name)
