"""What exports, and whether an export gives the model's answers as fast.

python benchmarks/exported.py parts [NAME...]                  # by default every fusion and text model, tiny
python benchmarks/exported.py onnx MODEL FILE --python PYTHON --out DIR [--questions 500] [--threads N]

PYTHON belongs to an environment with only onnxruntime, tokenizers, Pillow and NumPy. A second run reuses DIR.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import torch

import zoo
from zoo.catalog import lookup
from zoo.data.shapes import shapes
from zoo.exporting.checking import indexed

BATCH_SIZE = 32
# Run by the other Python, in the export's folder. Its first batch only warms up.
WITHOUT_TORCH = """
import importlib.util, json, sys, time
import onnxruntime
from PIL import Image
from example import Model

assert importlib.util.find_spec("torch") is None, "This environment has torch."
graph, threads, batches = json.load(sys.stdin)
model, options, answers = Model("."), onnxruntime.SessionOptions(), []
options.intra_op_num_threads = threads
model.session = onnxruntime.InferenceSession(graph, options)
for photos, questions in batches:
    rows = model.probabilities([Image.open(photo) for photo in photos], questions)
    answers.append([model.answers[place] for place in rows.argmax(1)])
    if len(answers) == 1:
        start = time.perf_counter()
print(json.dumps([sum(answers[1:], []), time.perf_counter() - start]))
"""


def parts(options: argparse.Namespace) -> None:
    fusions, texts = ([entry.name for entry in lookup.entries(kind)] for kind in ("fusion", "text"))
    hosts = {"none": "lxmert"} | {each.name: "lm" for each in lookup.entries("fusion") if each.load().traits.connects}
    names = options.names or [
        *(f"vit+{hosts.get(fusion, 'gru')}+{fusion}+classifier" for fusion in fusions),
        *(f"vit+{text}+product+classifier" for text in texts if "gpt2-" not in text),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        data = shapes(6, seed=0)
        for name in names:
            model = zoo.build(name, tiny=True, device="cpu")
            model.prepare(data)
            try:
                folder = model.export(Path(scratch, "export"), data=data)
            except zoo.ZooError as error:
                print(error, flush=True)
            else:
                print(f"{name}: {json.loads((folder / 'export.json').read_bytes())['checks']['data']}", flush=True)


def onnx(options: argparse.Namespace) -> None:
    """Both sides go from the files to the answers, and encode each of a batch's photos once."""
    torch.set_num_threads(options.threads)
    model, data = zoo.load(options.model, device="cpu"), zoo.read(options.file)
    data = data.subset(sorted(data, key=lambda example: example.photo.key))
    rows, warm_up = data[: options.questions], data[-2:]
    if not (options.out / "export.json").exists():
        model.export(options.out, data=rows, limit=len(rows), int8=True)
    model.features.hold_in_memory(1024)
    model.ask_many(warm_up)
    start = time.perf_counter()
    expected = [answer.text for answer in model.ask_many(rows, batch_size=BATCH_SIZE)]
    seconds = time.perf_counter() - start
    print(f"{model.name}: {len(rows)} questions, {len(rows.photos())} photos, {options.threads} threads")
    print(f"zoo: {seconds:.2f} s")
    batches = map(indexed, [warm_up, *(rows[start : start + BATCH_SIZE] for start in range(0, len(rows), BATCH_SIZE))])
    work = [([photo.key for photo in photos], questions) for photos, questions in batches]
    for graph in ("model.onnx", "model.int8.onnx"):
        command = [options.python.absolute(), "-E", "-B", "-c", WITHOUT_TORCH]
        task = json.dumps([graph, options.threads, work])
        answers, taken = json.loads(subprocess.check_output(command, input=task, cwd=options.out, text=True))
        same = sum(ours == theirs for ours, theirs in zip(expected, answers, strict=True))
        size = (options.out / graph).stat().st_size / 1e6
        print(f"{graph}, {size:.0f} MB: {same} answers the same; {taken:.2f} s, {seconds / taken:.2f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    trying = commands.add_parser("parts", help="export tiny models, and print each check or refusal")
    trying.add_argument("names", nargs="*")
    trying.set_defaults(run=parts)
    timing = commands.add_parser("onnx", help="compare and time a trained model's export, without torch")
    timing.add_argument("model")
    timing.add_argument("file", help="questions, in any format that zoo.read knows")
    timing.add_argument("--python", type=Path, required=True)
    timing.add_argument("--out", type=Path, required=True)
    timing.add_argument("--questions", type=int, default=500)
    timing.add_argument("--threads", type=int, default=torch.get_num_threads())
    timing.set_defaults(run=onnx)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
