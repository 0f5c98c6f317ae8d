"""blip-vqa teaches a small model five fixed questions; how often does it agree on photos that it never saw?

python benchmarks/teaching.py label PHOTOS --out DIR      # slow; repeat it to resume
python benchmarks/teaching.py agreement --out DIR
python benchmarks/teaching.py speed --out DIR
"""

import argparse
import random
import shutil
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import zoo
from zoo.labelling.photos import find_photos

TEACHER = "blip-vqa(size=224)"
STUDENT = "resnet18+gru+stacked+classifier"
QUESTIONS = (
    "Is this indoors or outdoors?",
    "Is there an animal in the picture?",
    "Is there food in the picture?",
    "How many people are there?",
    "What is the main color?",
)


def label(options: argparse.Namespace) -> None:
    photos = find_photos(options.photos, options.out)[0]
    random.Random(0).shuffle(photos)
    teacher = zoo.load(TEACHER, device=options.device)
    for split, chosen in (("new", photos[: options.new]), ("taught", photos[options.new :][: options.taught])):
        (folder := options.out / split).mkdir(parents=True, exist_ok=True)
        for photo in chosen:
            shutil.copyfile(photo, folder / photo.name)
        outcome = zoo.ask_folder(teacher, folder, QUESTIONS, out=options.out / f"{split}.csv")
        print(f"{split}: {outcome.answers:,} answers about {outcome.photos:,} photos")


def agreement(options: argparse.Namespace) -> None:
    taught, new = (zoo.read(options.out / f"{split}.csv") for split in ("taught", "new"))
    usual = {asked: Counter(row.answer for row in taught if row.question == asked) for asked in QUESTIONS}
    guesses = {"commonest answer": [[usual[row.question].most_common(1)[0][0] for row in new]]}
    for role, name in (("blind", "none+" + STUDENT.partition("+")[2]), ("student", STUDENT)):
        runs = (
            zoo.train(name, taught, out=options.out / f"{role}-{seed}", seed=seed, device=options.device)
            for seed in range(options.seeds)
        )
        guesses[name] = [
            [answer.text for answer in run.model.ask_many([(row.photo, row.question) for row in new])] for run in runs
        ]
    print(f"Taught on {len(taught.photos()):,} photos; agreement in percent on {len(new.photos()):,} new ones")
    for name, seeds in guesses.items():
        same = [[text == row.answer for text, row in zip(texts, new, strict=True)] for texts in seeds]
        print(f"{name}: {100 * mean(map(mean, same)):.1f}; by seed {[round(100 * mean(each), 1) for each in same]}")
        for asked in QUESTIONS:
            hits = [hit for each in same for hit, row in zip(each, new, strict=True) if row.question == asked]
            print(f"  {100 * mean(hits):5.1f}  {asked}")


def speed(options: argparse.Namespace) -> None:
    """From the files to the answers, with the weights loaded and no photo's features cached."""
    first, *photos = find_photos(options.out / "new")[: options.count + 1]
    seconds = []
    for source in (TEACHER, options.out / "student-0"):
        model = zoo.load(source, device=options.device)
        model.features.hold_in_memory(512)
        model.ask_many([(first, question) for question in QUESTIONS])
        start = time.perf_counter()
        model.ask_many([(photo, question) for photo in photos for question in QUESTIONS])
        seconds.append(time.perf_counter() - start)
        print(f"{source}: {1000 * seconds[-1] / len(photos):.1f} ms for a photo's five questions")
    print(f"The student is {seconds[0] / seconds[1]:.1f} times as fast, over {len(photos)} photos")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    labelling = commands.add_parser("label", help="have the teacher answer")
    labelling.add_argument("photos", type=Path, help="a folder, from which both sets are drawn at random")
    labelling.add_argument("--taught", type=int, default=1000, help="photos to learn from")
    labelling.add_argument("--new", type=int, default=200, help="photos to compare on")
    agreeing = commands.add_parser("agreement", help="train the student and its blind twin, and compare them")
    agreeing.add_argument("--seeds", type=int, default=3)
    timing = commands.add_parser("speed", help="time the teacher and the student")
    timing.add_argument("--count", type=int, default=24, help="photos")
    for command, run in ((labelling, label), (agreeing, agreement), (timing, speed)):
        command.add_argument("--out", type=Path, required=True)
        command.add_argument("--device", default="cpu")
        command.set_defaults(run=run)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
