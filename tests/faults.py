"""A plugin whose parts go wrong on cue, and a small task to train them on."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch
from PIL import Image

import zoo

COLOURS = ("red", "green", "blue", "yellow")


class Faulty(zoo.Fusion):
    """Fails as `how` says, in real training only. FAULT in the environment sets off one in any model."""

    class Spec(zoo.Fusion.Spec):
        how: str = zoo.Field(default="never", description="What goes wrong.")

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.width, self.steps = wiring.query_width, 0
        self.photo, self.drop = torch.nn.Linear(wiring.region_width, self.width), torch.nn.Dropout(0.1)
        if spec.how == "unbuildable":
            raise KeyError("<b>a typo</b>")

    def forward(self, queries, text):
        seen = self.photo(zoo.masked_mean(text.regions.features, text.regions.mask))
        states = queries + self.drop(seen)[:, None]
        self.steps += self.training
        how = "never" if os.environ.get("MENDED") or not self.training or self.steps < 2 else self.spec.how
        if how == "crash":
            raise RuntimeError("a deliberate crash")
        if how == "abort":
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "memory" and len(queries) > 2:
            raise torch.OutOfMemoryError("out of memory")
        if self.training and os.environ.get("FAULT") == f"kill at step {self.steps}":
            os.killpg(0, signal.SIGKILL)
        if self.training and os.environ.get("FAULT") == f"hang at step {self.steps}":
            Path(os.environ["NOTES"], "hanging").touch()
            time.sleep(600)
        if self.training and self.steps == 2 and "NOTES" in os.environ:
            _note("trials")
        return zoo.Fused(states=states * float("nan") if how == "nan" else states)


class Counted(zoo.ImageEncoder):
    """The photo's mean colour. It notes each photo that it encodes."""

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.width = 3

    def preprocess(self, photo):
        if "NOTES" in os.environ and photo.id != "probe":  # which the cache shows to an encoder to identify it
            _note("photos")
        return torch.tensor(photo.image().resize((1, 1)).getpixel((0, 0))) / 64

    def forward(self, inputs):
        return zoo.Regions.pad([each[None] for each in inputs], [torch.tensor([[0.0, 0, 1, 1]])] * len(inputs))


def _note(name):
    with Path(os.environ["NOTES"], name).open("a") as file:
        file.write(".")


def install(site):
    """In a scratch site, where other processes find it too."""
    (site.folder / "faulty_parts.py").write_text(Path(__file__).read_text())
    site.plugin(
        "faults",
        "registry.add('fusion', 'faulty', 'faulty_parts:Faulty')",
        "registry.add('image', 'counted', 'faulty_parts:Counted')",
    )


def write_task(folder, photos=12, name="task.csv", shade=0):
    """Two questions about each photo, with answers of one word and of three."""
    rows = ["image,question,answer"]
    for number in range(photos):
        colour, file = COLOURS[number % 4], f"{name[:-4]}-{number}.png"
        image = Image.new("RGB", (16, 16), colour)
        image.putpixel((0, 0), (number, shade, 0))
        image.save(folder / file)
        rows += [f"{file},What colour?,{colour}", f"{file},What do you see here?,a {colour} square"]
    (folder / name).write_text("\n".join(rows))
    return folder / name


def search_path(site):
    """The caller's PYTHONPATH stays, since it may choose which copy of the zoo is tested."""
    return os.pathsep.join(filter(None, [str(site.folder), os.environ.get("PYTHONPATH")]))


def start(site, *arguments, launcher=(), **environment):
    """`zoo ...` in a process group of its own."""
    command = [sys.executable, *launcher, "-m", "zoo", *map(str, arguments), "--json"]
    environment = {**os.environ, "PYTHONPATH": search_path(site), **{k: str(v) for k, v in environment.items()}}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def finish(process):
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    return json.loads(out)


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.005)
