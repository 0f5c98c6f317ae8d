"""Follows the manual in the current folder, as a reader would, but offline and in tiny form.

Small random checkpoints lie in folders that are named like the hub's, and whatever takes `tiny` is given it.
"""

import inspect
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import small_releases
import small_vlms
import typer.main
from manual.pages import MANUAL, ROOT, blocks

import zoo
import zoo.fitting.fitting
import zoo.model.trainable
from zoo.catalog import lookup
from zoo.cli.main import app, main
from zoo.sweeps import engines

COMMANDS = typer.main.get_command(app).commands


def shrink():
    shutil.copytree(ROOT / "docs" / "images", "docs/images")
    small_releases.save_blip(Path("Salesforce/blip-vqa-base"), pieces=True)
    small_releases.save_bert(Path("sentence-transformers/all-MiniLM-L6-v2"))
    small_vlms.write("Idefics3", "HuggingFaceTB/SmolVLM-256M-Instruct")
    small_vlms.write("SmolVLM2", "HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    for name in zoo.__all__:
        if inspect.isfunction(function := getattr(zoo, name)) and "tiny" in inspect.signature(function).parameters:
            setattr(zoo, name, partial(function, tiny=True))
    zoo.model.trainable._TO_ITS_OWN_END = 12  # a random model never ends its answer
    zoo.fitting.fitting.MOST_MEMBERS = 2
    engines.LocalEngine = lambda work, device, workers: engines.InlineEngine(work, "cpu")  # a worker is slow to start
    entries = lookup.installed()[0].entries
    for key, entry in entries.items():
        if entry.fit is not None:
            quick = {"fit": entry.fit if entry.fit <= 20 else None, "training": entry.training | {"epochs": 2}}
            entries[key] = entry.model_copy(update=quick)


def run_line(words, servers):
    if words[0] != "zoo":
        program = {"python": [sys.executable], "curl": ["curl", "--fail-with-body", "--silent", "--noproxy", "*"]}
        subprocess.run([*program[words[0]], *words[1:]], check=True)
    elif words[-1] == "&":
        server = subprocess.Popen([sys.executable, "-m", *words[:-1]], stderr=subprocess.PIPE, text=True)
        servers.enter_context(server)
        servers.callback(server.terminate)
        assert any("The API is at" in line or print(line) for line in server.stderr)
    else:
        takes_tiny = any("--tiny" in each.opts for each in COMMANDS[words[1]].params)
        draws_many = words[1] == "shapes" and "--photos" not in words
        sys.argv = [*words, *["--tiny"] * takes_tiny, *["--photos", "52"] * draws_many]
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, f"The exit status is {stop.code}."


def follow():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    names = {"__name__": "__main__"}
    with ExitStack() as servers:
        for block in (block for page in MANUAL for block in blocks(page) if not block.excuse):
            print(f"\n== {block.place}", flush=True)
            text, start = re.sub(r"\b7860\b", port, block.text), time.monotonic()
            if block.file:
                Path(block.file).write_text(text, "utf-8")
            elif block.language == "python":
                exec(compile(text, block.place, "exec"), names)
            elif block.language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    print(f"$ {line}", flush=True)
                    run_line(shlex.split(line, comments=True), servers)
            print(f"== {block.place} took {time.monotonic() - start:.1f} s", flush=True)


if __name__ == "__main__":
    shrink()
    follow()
