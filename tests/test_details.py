"""The finer rules, which the manual leaves to `help()` and `zoo info`, are there and are true."""

import re

import pytest

import zoo
from zoo.catalog import lookup
from zoo.catalog.describing import describe_entry
from zoo.catalog.entry import Entry
from zoo.data.naming import choice_named
from zoo.training.settings import Settings
from zoo_plugins.formats.columns import USUAL, folded

EXAMPLES = re.findall(r"^ +`(.+)` (gives|names) `?([^`\n]+)`?$", zoo.final_answer.__doc__, re.MULTILINE)


def builtins(kind):
    return [entry for entry in lookup.entries(kind) if entry.plugin == "builtin"]


@pytest.mark.parametrize("verb", ["gives", "names"])
def test_the_examples_of_reading_replies_hold(verb):
    read = {"gives": zoo.final_answer, "names": lambda reply: choice_named(reply, ("cat", "dog", "hen")) or "nothing"}
    expected = {reply: answer for reply, said, answer in EXAMPLES if said == verb}
    assert expected
    assert {reply: read[verb](reply) for reply in expected} == expected


@pytest.mark.parametrize("kind", ["format", "metric", "predictor"])
def test_info_describes_every_entry(kind):
    assert [entry.name for entry in builtins(kind) if not describe_entry(entry)["description"]] == []


def test_info_gives_every_benchmarks_departures():
    assert all("lmms-eval" in describe_entry(entry)["facts"]["departures"] for entry in builtins("benchmark"))


def test_info_lists_a_tables_usual_column_names():
    words = re.findall(r"\w+", describe_entry(lookup.find("format", "table"))["description"])
    assert set(re.findall(r"\w+", " ".join(USUAL.values()))) <= set(map(folded, words))


def test_help_lists_every_field_of_an_entry():
    described = dict(re.findall(r"^    (\w+): (.+)", zoo.Registry.__doc__, re.MULTILINE))
    assert described.keys() == Entry.model_fields.keys() - {"plugin"}
    assert "None" not in described.values()


def test_help_lists_every_training_setting():
    assert re.findall(r"^    (\w+)=", zoo.train.__doc__, re.MULTILINE) == list(Settings.model_fields)


def test_help_shows_the_docstrings_of_attributes_and_bases():
    assert "boxes: [B,R,4]" in zoo.Regions.__doc__
    assert all(f"\n    {name}: " in zoo.GridEncoder.__doc__ for name in ("size", "lossless", "exempt"))
