"""Progress in a log, on a clock that the test moves."""

import json
from types import SimpleNamespace

import pytest

from zoo.progress import progress_bar


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr("zoo.progress.monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def logged(clock, capsys):
    def lines(total, seconds_a_step, done=0, **options):
        with progress_bar("Work", total, done=done, **options) as advance:
            for _ in range(total - done):
                clock.now += seconds_a_step
                advance(1)
        out, err = capsys.readouterr()
        assert not out
        return err.splitlines()

    return lines


def test_a_long_job_says_how_far_it_is_and_a_resumed_one_times_only_its_own_steps(logged):
    assert logged(1000, 1, done=930) == [
        "Work: 960 of 1,000, about 40 s left",
        "Work: 990 of 1,000, about 10 s left",
        "Work: 1,000 of 1,000, in 70 s",
    ]


def test_a_short_or_hidden_job_prints_nothing_and_a_days_job_little(logged):
    assert logged(29, 1) == logged(100, 1, show=False) == []
    lines = logged(8640, 10)
    assert lines[0] == "Work: 3 of 8,640, about 24 h 0 min left" and len(lines) < 200


def test_the_lines_leave_json_alone(clock, cli, monkeypatch, tmp_path):
    class Slow:
        name = "slow"

        def check_photo(self, photo):
            """The photos are only names."""

        def ask_many(self, examples):
            clock.now += 60
            return ["yes"] * len(examples)

    monkeypatch.setattr("zoo.model.loading.load", lambda *_, **__: Slow())
    (data := tmp_path / "q.csv").write_text("image,question,answer\n" + "".join(f"a.jpg,q{n},yes\n" for n in range(4)))
    status, out, err = cli("eval", "slow", "--data", data, "--batch-size", 1, "--json")
    assert (status, json.loads(out)["count"]) == (0, 4) and "Answering: 1 of 4, about 3 min left\n" in err
