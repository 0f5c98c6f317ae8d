"""`zoo serve` under load: the gain from batching, and a soak that checks every reply and the server's memory."""

import argparse
import base64
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import psutil
import torch
from PIL import Image

import zoo

NAME = "resnet18+gru+coattn+classifier"
CLIENTS, PHOTOS, QUESTIONS, TOP = 16, 16, 32, 5
TOLERANCE = 1e-3  # relative; a batch rounds differently from one question
MOST_GROWTH = 1.05
Post = Callable[[str, bytes], tuple[int, Any]]


@dataclass(frozen=True)
class Case:
    photo: bytes
    answer: zoo.Answer

    def body(self, tail: bytes = b"", **fields: Any) -> bytes:
        """A tail after the JPEG's end makes the photo new to the server, and leaves its pixels alone."""
        photo = base64.b64encode(self.photo + tail).decode()
        return json.dumps({"photo": photo, "questions": [self.answer.question], "top": TOP} | fields).encode()

    def chat(self) -> bytes:
        image = {"url": "data:image/jpeg;base64," + base64.b64encode(self.photo).decode()}
        parts = [{"type": "image_url", "image_url": image}, {"type": "text", "text": self.answer.question}]
        return json.dumps({"messages": [{"role": "user", "content": parts}]}).encode()

    @property
    def confidences(self) -> list[float]:
        return [self.answer.confidence, *(each.confidence for each in self.answer.alternatives)]

    def matches(self, text: str, confidences: list[float]) -> bool:
        expected = self.confidences[: len(confidences)]
        return text == self.answer.text and np.allclose(confidences, expected, rtol=TOLERANCE, atol=0)


def make_cases(folder: Path, tiny: bool) -> list[Case]:
    """Saves a model with random weights, and asks it every question about every photo."""
    chance, lines = np.random.default_rng(0), ["image,question,answer"]
    questions = [" ".join(f"w{word}" for word in chance.integers(500, size=4 + row % 7)) for row in range(QUESTIONS)]
    for number in range(PHOTOS):
        pixels = chance.integers(256, size=(3, 4, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((320, 240)).save(folder / f"{number}.jpg")
        lines += [f"{number}.jpg,{question},a{chance.integers(1000)}" for question in questions]
    (folder / "data.csv").write_text("\n".join(lines))
    torch.manual_seed(0)
    model, data = zoo.build(NAME, pretrained=False, tiny=tiny), zoo.read(folder / "data.csv")
    model.prepare(data)
    # A few steps spread the confidences, so that a reply to another request cannot pass for the right one.
    optimiser, batch = torch.optim.Adam([each for each in model.parameters() if each.requires_grad]), data[::7]
    model.train()
    for _ in range(20):
        optimiser.zero_grad()
        model(model.collate(batch)).loss.backward()
        optimiser.step()
    model.save(folder / "model")
    answers = model.ask_many(data, top=TOP)
    return [Case(each.photo.source.read_bytes(), answer) for each, answer in zip(data, answers, strict=True)]


@contextmanager
def server(model: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "zoo", "serve", model, "--no-page", "--upload-mb", "1", "--cache-mb", "8"]
    environment = {name: value for name, value in os.environ.items() if name != "ZOO_API_KEY"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            for line in process.stderr:
                if found := re.search(r"The API is at http://127.0.0.1:(\d+)", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The server did not start.")
            (log := Thread(target=sys.stderr.writelines, args=[process.stderr])).start()
            yield int(found[1]), psutil.Process(process.pid)
        finally:
            process.terminate()
        log.join()


def run(port: int, clients: int, numbers: range, send: Callable[[Post, int], str]) -> Counter[str]:
    """Each client sends its share of the requests one after another, on one connection. Counts the outcomes."""

    def client(first: int) -> Counter[str]:
        def post(path: str, body: bytes) -> tuple[int, Any]:
            connection.request("POST", path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, json.load(reply)

        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            return Counter(send(post, number) for number in numbers[first::clients])

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)), Counter())


def speed(cases: list[Case], port: int, requests: int) -> bool:
    bodies = [case.body() for case in random.Random(0).sample(cases, len(cases))]

    def rate(clients: int) -> float:
        start = time.perf_counter()
        statuses = run(port, clients, range(requests), lambda post, n: str(post("/v1/ask", bodies[n % len(bodies)])[0]))
        if statuses != {"200": requests}:
            sys.exit(f"Some requests failed: {statuses}")
        return requests / (time.perf_counter() - start)

    rate(CLIENTS)  # which encodes the photos
    alone, together = map(statistics.median, zip(*[(rate(1), rate(CLIENTS)) for _ in range(3)], strict=True))
    print(f"Answers a second, median of 3: 1 client {alone:,.0f}; {CLIENTS} clients {together:,.0f}")
    print(f"Gain: {together / alone:.1f}× (target 2×)")
    return together >= 2 * alone


def soak(cases: list[Case], port: int, process: psutil.Process, requests: int) -> bool:
    def send(post: Post, number: int) -> str:
        chance = random.Random(number)
        case, kind = chance.choice(cases), chance.random()
        if kind < 0.1:
            body, expected = chance.choice(_malformed(case, number))
            status, reply = post("/v1/ask", body)
            return "refused" if status == expected and reply["error"]["message"] else "wrong"
        if kind < 0.3:
            status, reply = post("/v1/chat/completions", case.chat())
            said = reply["choices"][0] if status == 200 else None
            right = said and case.matches(said["message"]["content"], [said["confidence"]])
        else:
            status, reply = post("/v1/ask", case.body(str(number).encode() if kind > 0.9 else b""))
            said = reply["answers"][0] if status == 200 else None
            right = said and case.matches(said["text"], [each["confidence"] for each in (said, *said["alternatives"])])
        return "right" if right else "wrong"

    alike = sum(one.matches(other.answer.text, other.confidences[:1]) for one in cases for other in cases) - len(cases)
    print(f"A reply to another request would pass for right {alike / len(cases) / (len(cases) - 1):.2%} of the time")
    outcomes, memory = Counter[str](), []
    for tenth in range(10):
        outcomes += run(port, CLIENTS, range(requests * tenth // 10, requests * (tenth + 1) // 10), send)
        memory.append(process.memory_info().rss / 1e6)
    print(f"{requests:,} requests:", ", ".join(f"{outcomes[each]:,} {each}" for each in ("right", "refused", "wrong")))
    print("The server's memory after each tenth, in MB:", ", ".join(f"{each:,.0f}" for each in memory))
    return outcomes["right"] + outcomes["refused"] == requests and max(memory[5:]) <= MOST_GROWTH * max(memory[:3])


def _malformed(case: Case, number: int) -> list[tuple[bytes, int]]:
    return [
        (case.body()[:-9], 400),
        (case.body(photo="no base64!"), 400),
        (case.body(photo=base64.b64encode(case.photo[:2000]).decode()), 400),
        (case.body(questions=[case.answer.question, " "]), 400),  # found only inside its batch
        (case.body(choices=[f"unknown {number}"]), 400),
        (case.body(top=0), 400),
        (case.body(model="absent"), 404),
        (bytes(2 * 2**20), 413),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "soak"])
    parser.add_argument("--quick", action="store_true", help="A tiny model and few requests, to see that it runs.")
    parser.add_argument("--requests", type=int, default=10_000, help="How long the soak is.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = str(Path(scratch, "cache"))
        cases = make_cases(Path(scratch), options.quick)
        with server(Path(scratch, "model")) as (port, process):
            if options.what == "speed":
                met = speed(cases, port, 32 if options.quick else 1000)
            else:
                met = soak(cases, port, process, 200 if options.quick else options.requests)
    if not (met or options.quick):
        sys.exit("The target was missed.")


if __name__ == "__main__":
    main()
