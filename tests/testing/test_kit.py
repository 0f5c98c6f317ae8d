"""Choosing checks, exemptions, the pytest decorator and `zoo check`."""

import json
import os

import pytest
import torch
from testing.broken_parts import MixesQueries, SpareLayer, Squeezes
from testing.sound_parts import Fusion, Scorer, Text, Writer

import zoo
import zoo.testing

pytestmark = pytest.mark.usefixtures("site")


def cases(*parts, **options):
    """What the decorator hands to pytest, by test id."""
    return {case.id: case.values[0] for case in zoo.testing.parametrize(*parts, **options).args[1]}


def checks_of(part):
    return {name.split(f"{part.__name__}-")[1] for name in cases(part)}


def test_checks_are_chosen_by_what_a_part_declares():
    class Reader(Text):
        traits = zoo.Traits()

    writing = {"answer-leak", "cached-decoding"}
    assert checks_of(Writer) - checks_of(Scorer) == writing
    assert checks_of(Text) - checks_of(Reader) == writing
    assert checks_of(Fusion) - checks_of(Scorer) == {"query-independence"}


def test_every_failure_is_reported_at_once():
    class Twice(SpareLayer, MixesQueries):
        pass

    with pytest.raises(AssertionError, match=r"(?s)Twice fails 2 of \d+ checks.*query-independence:.*gradients:"):
        zoo.testing.check(Twice)


def test_a_crash_names_the_authors_line():
    with pytest.raises(AssertionError, match=r"broken_parts.py:\d+: return self.logits\(context\).squeeze\(\)"):
        zoo.testing.check(Squeezes, only="batch-of-one")


def test_an_exemption_with_a_reason_skips_that_check_alone():
    class Excused(SpareLayer, MixesQueries):
        exempt = {"gradients": "The spare layer is there for a released checkpoint."}

    tests = cases(Excused)
    with pytest.raises(pytest.skip.Exception, match="released checkpoint"):
        tests["fusion-Excused-gradients"]()
    with pytest.raises(pytest.fail.Exception, match=r"(?s)query-independence.*expected.*got.*usual cause"):
        tests["fusion-Excused-query-independence"]()


@pytest.mark.parametrize(
    ("exempt", "complaint"),
    [
        ({"gradients": ""}, "has no reason"),
        ({"gradients": True}, "has no reason"),
        ({"gradients"}, "no dict"),
        ({"gradient": "Misspelt."}, "no check called 'gradient'"),
        ({"exemptions": "Trust me.", "gradients": ""}, "has no reason"),
    ],
)
def test_an_exemption_without_a_reason_fails_and_excuses_nothing(exempt, complaint):
    part = type("Unexcused", (SpareLayer,), {"exempt": exempt})
    with pytest.raises(AssertionError, match=complaint):
        zoo.testing.check(part, only="exemptions")
    with pytest.raises(AssertionError, match="none for spare"):
        zoo.testing.check(part, only="gradients")


def test_the_decorator_enrols_a_plugin_and_a_part_that_cannot_load_fails_alone(site):
    site.plugin(
        "mine",
        'registry.add("fusion", "good", "testing.sound_parts:Fusion")',
        'registry.add("head", "lost", "no_such_module:Head")',
        'registry.add("metric", "other", "no_such_module:Metric")',
    )
    tests = cases(plugin="mine")
    assert set(tests) == {f"fusion-good-{name}" for name in checks_of(Fusion)} | {"head-lost-loads"}
    tests["fusion-good-shapes"]()
    with pytest.raises(pytest.fail.Exception, match="No module named 'no_such_module'"):
        tests["head-lost-loads"]()


def test_the_decorator_refuses_to_test_nothing():
    with pytest.raises(zoo.ZooError, match="whether absent is loaded"):
        zoo.testing.parametrize(plugin="absent")


def test_options_reach_the_part_and_a_required_one_comes_from_the_tiny_form():
    @zoo.register
    class Sized(Fusion):
        tiny = {"size": 16}

        class Spec(Fusion.Spec):
            size: int = zoo.Field(description="The declared width.")

        def __init__(self, spec, wiring):
            super().__init__(spec, wiring)
            self.width = spec.size

    zoo.testing.check("sized", only="shapes")
    with pytest.raises(AssertionError, match=r"not \[4, 3, 5\]"):
        zoo.testing.check("sized(size=5)", only="shapes")


def test_the_kit_leaves_no_trace(cli):
    random_state, cache, listed = torch.get_rng_state(), os.environ["ZOO_CACHE"], cli("plugins", "--json")
    zoo.testing.check(Fusion, only="gradients")
    assert torch.get_rng_state().equal(random_state)
    assert (os.environ["ZOO_CACHE"], cli("plugins", "--json")) == (cache, listed)


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [(dict, {}, "derived from zoo.Fusion"), (Fusion, {"only": "shape"}, "Did you mean 'shapes'")],
)
def test_a_mistaken_call_is_no_failed_check(part, options, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.testing.check(part, **options)


def test_the_command_exits_0_for_a_sound_part_and_needs_the_kind_of_an_ambiguous_word(cli):
    zoo.register("twin")(Fusion)
    zoo.register("twin")(Scorer)
    status, out, err = cli("check", "twin")
    assert (status, out) == (2, "") and "fusion and head" in err and "--kind" in err
    status, out, _ = cli("check", "Twin", "--kind", "Head", "--device", "cpu")
    assert status == 0 and "passed  overfit" in out and out.endswith("The head part twin conforms.\n")


def test_the_command_exits_1_and_writes_only_json_though_the_part_prints(cli):
    @zoo.register
    class Noisy(MixesQueries):
        exempt = {"overfit": "It is only an example."}

        def shown(self, attention):
            print("debugging")
            return super().shown(attention)

    status, out, _ = cli("check", "noisy", "--json")
    report = json.loads(out)
    assert (status, report["part"], report["kind"], report["passed"]) == (1, "noisy", "fusion", False)
    unusual = {each["check"]: each["status"] for each in report["checks"] if each["status"] != "passed"}
    assert unusual == {"query-independence": "failed", "overfit": "exempt"}

    status, out, _ = cli("check", "noisy")
    assert status == 1 and "failed  query-independence\n  expected:" in out
    assert "exempt  overfit: It is only an example." in out and "fails 1 of" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["coatn"], "Did you mean 'coattn'"),
        (["coattn(haeds=4)"], "Did you mean 'heads'"),
        (["coattn", "--kind", "fuson"], "Did you mean 'fusion'"),
        (["coattn", "--kind", "head"], "listed under fusion"),
        (["coattn", "--device", "abacus"], "Cannot use the device"),
        (["none+gru+none+gru"], "one part at a time"),
    ],
)
def test_the_command_exits_2_for_a_mistake(cli, arguments, message):
    status, out, err = cli("check", *arguments)
    assert (status, out) == (2, "") and message in err
