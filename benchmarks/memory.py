"""Peak host memory of a training run, cold cache included, as the photos grow tenfold. Linux only."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workload import write_split

NAME = "resnet18(size=128,pretrained=false)+embed(embedding=32)+coattn(dim=32)+classifier(hidden=32,answers=100)"


def main() -> None:
    for photos in (500, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            data = write_split(folder / "data", 5 * photos, seed=0)
            # Random words would grow the vocabulary with the data, which real questions hardly do.
            lines = [f"{each.photo},what is {each.question[:3]},{each.answer[:2]}" for each in data]
            (folder / "train.csv").write_text("\n".join(["image,question,answer", *lines]))
            command = ["-m", "zoo", "train", NAME, "--train", folder / "train.csv", "--out", folder / "run"]
            environment = os.environ | {"ZOO_CACHE": str(folder / "cache")}
            process = subprocess.Popen([sys.executable, *command, "--epochs", "1"], env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("The run failed.")
            stored = sum(path.stat().st_size for path in (folder / "cache").rglob("*.safetensors"))
        print(f"{photos:,} photos: peak {usage.ru_maxrss / 1000:,.0f} MB, with {stored / 1e6:,.0f} MB of features")


if __name__ == "__main__":
    main()
