"""The whole check on a GPU, offline and within eight minutes. Run it with `make check-gpu`.

Each stage is a process of its own that prints its figures as it gets them, so one that fails or overruns costs
no other its turn. This program imports no torch, and so cannot hang in a driver.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SECONDS = 460
"""For all the stages. The rest of the eight minutes is for stopping them and clearing up."""
_GRACE = 3
"""Seconds for a stage that is interrupted to say how far it got."""
_REHEARSED = "straight_onto or (resumes and settings8) or (recipe and vggpt2)"


class Stage(NamedTuple):
    name: str
    share: float
    """Of the time. A stage may also use whatever the earlier ones have left."""
    command: Sequence[str]


def stages(folder: Path, device: str, *, tiny: bool) -> list[Stage]:
    speed = [sys.executable, "benchmarks/speed.py", "--device", device, "--folder", str(folder), *["--tiny"] * tiny]
    tests = [sys.executable, "-m", "pytest", "tests/test_device.py", "-q", "--tb=short", "-p", "no:cacheprovider"]
    tests += ["--basetemp", str(folder / "tests"), "--disable-warnings"]
    if tiny:
        tests += ["-k", _REHEARSED]
    elif find_spec("xdist"):  # tiny models leave a GPU idle, and wait on Python
        tests += ["-n", str(min(8, os.cpu_count() or 1))]
    return [
        Stage("the device tests", 130, tests),
        Stage("VGG-11, and VGGPT-2 eager", 85, [*speed, "--only", "features", "training"]),
        Stage("the stock baseline", 45, [*speed, "--only", "stock"]),
        Stage("VGGPT-2 compiled", 135, [*speed, "--only", "training", "--compile"]),
        Stage("a connector model", 65, [*speed, "--only", "connector"]),
    ]


def run_all(plan: Sequence[Stage], seconds: float, environment: Mapping[str, str]) -> bool:
    """Run each stage in turn, and say whether all of them passed."""
    start, total, outcomes = time.monotonic(), sum(stage.share for stage in plan), []
    for number, stage in enumerate(plan, 1):
        end, began = start + seconds * sum(each.share for each in plan[:number]) / total, time.monotonic()
        print(f"\n== {stage.name}, within {end - began:.0f} s", flush=True)
        outcomes.append(outcome := run(stage.command, end, environment))
        print(f"== {stage.name}: {outcome}, after {time.monotonic() - began:.0f} s", flush=True)
    print("", *(f"{stage.name:32}{each}" for stage, each in zip(plan, outcomes, strict=True)), sep="\n", flush=True)
    return set(outcomes) == {"passed"}


def run(command: Sequence[str], end: float, environment: Mapping[str, str]) -> str:
    process = subprocess.Popen(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        status = process.wait(max(0, end - time.monotonic()))
        return f"failed with status {status}" if status else "passed"
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:  # its workers too, which would keep the GPU's memory
        for how, patience in ((signal.SIGINT, _GRACE), (signal.SIGKILL, 1)):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, how)
                process.wait(patience)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="rehearse on the CPU; the figures mean nothing")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for all the stages together")
    parser.add_argument("--stages", nargs="+", type=int, choices=range(1, 6), help="run only these, by number")
    arguments = parser.parse_args()
    if missing := [name for name in ("zoo_plugins", "torch", "transformers") if not find_spec(name)]:
        sys.exit(f'{sys.executable} lacks {missing[0]}. Install the zoo first: pip install -e ".[dev]"')
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    device = "cpu" if arguments.tiny else "cuda"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1", "ZOO_TEST_DEVICE": device}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        plan = stages(Path(scratch), device, tiny=arguments.tiny)
        chosen = [stage for number, stage in enumerate(plan, 1) if number in (arguments.stages or [number])]
        passed = run_all(chosen, arguments.seconds, environment)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
