"""The runner of `make check-gpu`."""

import os
import runpy
import sys
import time
from pathlib import Path


def test_a_stage_that_fails_or_hangs_costs_no_other_its_turn(capfd):
    check = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "check_gpu.py"))
    check["run"].__globals__["_GRACE"] = 0.1
    hangs = "import signal, time; signal.signal(2, signal.SIG_IGN); print('first', flush=True); time.sleep(60)"
    programs = {"hangs": hangs, "fails": "raise SystemExit(3)", "works": "print('last')"}
    plan = [check["Stage"](name, 1, [sys.executable, "-S", "-c", code]) for name, code in programs.items()]
    start = time.monotonic()
    assert not check["run_all"](plan, 4.5, os.environ) and time.monotonic() - start < 10
    lines = [" ".join(line.split()) for line in capfd.readouterr().out.splitlines()]
    assert {"first", "last"} <= set(lines)
    assert lines[-3:] == ["hangs ran out of time", "fails failed with status 3", "works passed"]
