"""Whether an exported VLM gives the zoo's answers in transformers and in llama.cpp.

python benchmarks/exported_vlm.py MODEL FILE --export DIR [--gguf TEXT MMPROJ]... [--questions 100] --out ANSWERS.json

DIR comes from `zoo export MODEL --to transformers`, and each pair of GGUF files from llama.cpp's converter, as
docs/asking.md shows. `llama-server` must be on the PATH. A second run asks only what ANSWERS.json lacks.
"""

import argparse
import base64
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

Questions = list[tuple[str, str]]
"""Each photo's file, and the question within the model's prompt."""
# What a user of transformers would write, with every default.
WITHOUT_ZOO = """
import json, sys
sys.modules["zoo"] = sys.modules["zoo_plugins"] = None
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

model, processor = AutoModelForImageTextToText.from_pretrained(sys.argv[1]), AutoProcessor.from_pretrained(sys.argv[1])
answers = []
for photo, question in json.load(sys.stdin):
    content = [{"type": "image", "image": Image.open(photo)}, {"type": "text", "text": question}]
    options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
    inputs = processor.apply_chat_template([{"role": "user", "content": content}], **options)
    ids = model.generate(**inputs)[0, inputs["input_ids"].shape[1] :]
    answers.append(processor.decode(ids, skip_special_tokens=True).strip())
print(json.dumps(answers))
"""


def in_zoo(options: argparse.Namespace) -> dict[str, Any]:
    """Pick questions from all over the file, and answer them."""
    import zoo

    model, data = zoo.load(options.model, device="cpu"), zoo.read(options.file)
    rows = list(data)[:: max(1, len(data) // options.questions)][: options.questions]
    prompt = json.loads((options.export / "asking.json").read_bytes())["prompt"]
    return {
        "questions": [(str(row.photo.source), prompt.replace("{question}", row.question)) for row in rows],
        "answers": {"zoo": [answer.text for answer in model.ask_many(rows, prompt=prompt, precision="fp32")]},
    }


def in_transformers(export: Path, questions: Questions) -> list[str]:
    command = [sys.executable, "-I", "-c", WITHOUT_ZOO, str(export)]
    return list(json.loads(subprocess.check_output(command, input=json.dumps(questions), text=True)))


def in_llama_cpp(options: argparse.Namespace, files: list[str], questions: Questions) -> list[str]:
    most = json.loads((options.export / "generation_config.json").read_bytes())["max_new_tokens"]
    answers = []
    with serving(*files, threads=options.threads) as call:
        for photo, question in questions:
            address = f"data:image/jpeg;base64,{base64.b64encode(Path(photo).read_bytes()).decode()}"
            content = [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": question}]
            request = {"messages": [{"role": "user", "content": content}], "temperature": 0, "max_tokens": most}
            answers.append(call("v1/chat/completions", request)["choices"][0]["message"]["content"].strip())
    return answers


@contextmanager
def serving(text: str, mmproj: str, *, threads: int) -> Iterator[Callable[..., Any]]:
    """Run llama-server on a free port of the loopback, and yield a function that calls it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def call(path: str, body: Any = None) -> Any:
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        with build_opener(ProxyHandler({})).open(Request(f"http://127.0.0.1:{port}/{path}", data, headers)) as reply:
            return json.load(reply)

    command = ["llama-server", "-m", text, "--mmproj", mmproj, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "-t", str(threads), "-c", "1024", "-np", "1", "-lv", "1"]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):  # until it has loaded
                    call("health")
                    break
                time.sleep(0.5)
            yield call
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file", help="questions about photo files, in any format that zoo.read knows")
    parser.add_argument("--export", type=Path, required=True)
    parser.add_argument("--gguf", nargs=2, action="append", default=[], metavar=("TEXT", "MMPROJ"))
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--threads", type=int, default=1, help="llama.cpp's")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    record = json.loads(options.out.read_bytes()) if options.out.exists() else in_zoo(options)
    questions, answers = record["questions"], record["answers"]
    runners = {"transformers": partial(in_transformers, options.export, questions)}
    for files in options.gguf:
        runners[f"llama.cpp, {' and '.join(files)}"] = partial(in_llama_cpp, options, files, questions)
    counts = Counter(answers["zoo"])
    print(f"zoo: {len(counts)} different answers; the commonest are {counts.most_common(3)}")
    for name, run in runners.items():
        answers[name] = answers.get(name) or run()
        options.out.write_text(json.dumps(record, indent=1), encoding="utf-8")
        changes = [pair for pair in zip(answers["zoo"], answers[name], strict=True) if pair[0] != pair[1]]
        print(f"{name}: {len(questions) - len(changes)} of {len(questions)} the same; {changes[:8]}", flush=True)


if __name__ == "__main__":
    main()
