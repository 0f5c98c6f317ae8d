"""How many buckets, and so compiled graphs, an epoch of your data needs, and how much of them is padding."""

import argparse

import zoo
from zoo.inputs.buckets import Shape, choose_buckets
from zoo.inputs.collator import Collator
from zoo.inputs.features import PhotoFeed
from zoo.model.building import outline
from zoo.training.sampler import epoch_steps
from zoo.training.settings import Settings

NAMES = ["vgg11+gpt2+coattn+genhead", "resnet18+gru+stacked+classifier", "fit-siglip"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("names", nargs="*", default=NAMES)
    arguments = parser.parse_args()
    data, settings = zoo.read(arguments.file), Settings()
    for name in arguments.names:
        model = outline(name)
        model.text.to_empty(device="cpu").prepare(zoo.Corpus(questions=[row.question for row in data], answers=[]))
        collator = Collator(model, PhotoFeed(model, [], None, {}))
        first, second = (
            [[*map(collator.lengths, step)] for step in epoch_steps(data, collator.length, settings, epoch)]
            for epoch in range(2)
        )
        buckets = choose_buckets([Shape.of(*zip(*step, strict=True)) for step in first])
        eager, real, padded = 0, [0, 0], [0, 0]
        for step in second:
            shape = Shape.of(*zip(*step, strict=True))
            bucket = next((each for each in buckets if each.covering(shape) == each), None)
            if bucket is None or len(step) < settings.batch_size:
                eager += 1
            else:
                real = [real[0] + sum(map(sum, step)), real[1] + shape.answers]
                padded = [padded[0] + len(step) * bucket.longest, padded[1] + bucket.answers]
        scored = f", and {1 - real[1] / padded[1]:.1%} of those scored" if padded[1] else ""
        print(f"{name}: {len(buckets)} buckets from one epoch. In the next, {eager} of {len(second)} steps are eager,")
        print(f"  and padding is {1 - real[0] / padded[0]:.1%} of the tokens read{scored}.")


if __name__ == "__main__":
    main()
