"""Each check passes a sound part, and catches that part once it is broken."""

import re

import pytest
from testing.broken_parts import BROKEN
from testing.sound_parts import SOUND

import zoo.testing
from zoo.testing.checks import CHECKS


@zoo.testing.parametrize(*SOUND)
def test_a_sound_part_passes(check):
    check()


@pytest.mark.parametrize(("part", "name", "got"), BROKEN, ids=[f"{name}-{part.__name__}" for part, name, _ in BROKEN])
def test_a_broken_part_is_caught_and_explained(part, name, got, monkeypatch):
    if name == "agreement":  # it waits for a device, so the CPU stands in
        monkeypatch.setitem(vars(next(each for each in CHECKS if each.name == name)), "when", lambda subject: True)
    with pytest.raises(AssertionError) as failure:
        zoo.testing.check(part, only=name)
    message = str(failure.value)
    told = re.search(rf"\n{name}:\n  expected: (.+)\n  got: ((?s:.+))\n  usual cause: (.+)$", message)
    assert part.__name__ in message and told
    assert got in told[2]
    assert len(told[1].split()) > 3 and len(told[3].split()) > 3


def test_every_check_has_a_broken_part():
    assert {name for _, name, _ in BROKEN} == {check.name for check in CHECKS}
