"""docs/reference.md follows the registry and the specs."""

import runpy
from pathlib import Path

import zoo

DOCS = Path(__file__).parents[2] / "docs"


def render():
    return runpy.run_path(str(DOCS / "reference.py"))["render"]()


def test_the_reference_is_up_to_date():
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == render(), "Run `make reference`."


def test_a_changed_spec_reaches_the_reference(monkeypatch):
    spec = type(zoo.build("resnet18+gru+coattn+classifier", tiny=True).fusion).Spec
    monkeypatch.setattr(spec.model_fields["heads"], "default", 37)
    assert "`heads=37`" in render()
