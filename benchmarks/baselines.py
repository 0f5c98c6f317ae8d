"""VGGPT-2 in plain PyTorch, trained and asked in two ways: as the thesis did, and as a competent user would."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision.transforms import v2
from transformers import AutoTokenizer, GPT2Config, GPT2Model
from workload import ANSWER_TOKENS, LONGEST

import zoo

PAD, BOS, EOS, SEP = range(50_257, 50_261)
IGNORED = -100
_TRANSFORM = v2.Compose(
    [v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.45] * 3, [0.22] * 3)]
)


class Plain(nn.Module):
    def __init__(self, folder: Path, device: torch.device) -> None:
        super().__init__()
        self.tokenizer, self.device = AutoTokenizer.from_pretrained(folder), device
        self.vgg = torchvision.models.vgg11().features.requires_grad_(False)
        self.gpt2 = GPT2Model(GPT2Config.from_pretrained(folder, vocab_size=SEP + 1))
        width = self.gpt2.config.n_embd
        self.region, self.query, self.score = nn.Linear(512, 512), nn.Linear(width, 512), nn.Linear(512, 1)
        self.gate, self.output = nn.Linear(512, width), nn.Linear(2 * width, SEP + 1)
        self.to(device)

    def see(self, pixels: Tensor) -> Tensor:
        return self.vgg(pixels.to(self.device, non_blocking=True)).flatten(2).mT

    def join(self, states: Tensor, maps: Tensor) -> Tensor:
        scores = self.score((self.region(maps)[:, None] + self.query(states)[:, :, None]).relu())[..., 0]
        return torch.cat([states, self.gate(scores.softmax(-1) @ maps) * states], dim=-1)

    def mixed(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda")


def train(model: Plain, data: zoo.Dataset, *, stock: bool, batch_size: int) -> Iterator[int]:
    """Yields after each step, with its number of samples."""
    weights = [weight for weight in model.train().parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, 5e-5, fused=stock or None)
    for pixels, ids, labels in _loader(model, data, batch_size, partial(_training_batch, stock=stock)):
        ids, labels = ids.to(model.device, non_blocking=True), labels.to(model.device, non_blocking=True)
        if stock:
            with model.mixed():
                joined = model.join(model.gpt2(ids[:, :-1], use_cache=False).last_hidden_state, model.see(pixels))
                scored = labels[:, 1:] != IGNORED
                loss = F.cross_entropy(model.output(joined[scored]), labels[:, 1:][scored])
        else:
            logits = model.output(model.join(model.gpt2(ids, use_cache=False).last_hidden_state, model.see(pixels)))
            loss = F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield len(ids)


@torch.no_grad()
def thesis_answer(model: Plain, example: zoo.Example) -> list[int]:
    """The whole text is read again for each token, with logits at every position."""
    maps, ids = model.see(pixels_of(example)[None]), prompt_of(model.tokenizer, example)
    for _ in range(ANSWER_TOKENS):
        states = model.gpt2(torch.tensor([ids], device=model.device), use_cache=False).last_hidden_state
        ids.append(int(model.output(model.join(states, maps))[0, -1].argmax()))
    return ids[-ANSWER_TOKENS:]


@torch.no_grad()
def stock_answers(model: Plain, maps: Tensor, prompts: Sequence[list[int]]) -> list[list[int]]:
    """Padded on the left, with a cache."""
    longest = max(map(len, prompts))
    ids = torch.tensor([[PAD] * (longest - len(each)) + each for each in prompts], device=model.device)
    mask, cache, written = ids != PAD, {}, []
    with model.mixed():
        for _ in range(ANSWER_TOKENS):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = model.gpt2(ids, attention_mask=mask, position_ids=positions, use_cache=True, **cache)
            ids = model.output(model.join(output.last_hidden_state[:, -1:], maps)).argmax(-1)
            cache = {key: output[key] for key in ("cache", "past_key_values") if key in output.keys()}  # noqa: SIM118
            mask = F.pad(mask, (0, 1), value=True)
            written.append(ids)
    return torch.cat(written, dim=1).tolist()


@torch.no_grad()
def stock_answer_all(model: Plain, data: zoo.Dataset, batch_size: int) -> None:
    for pixels, prompts in _loader(model, data, batch_size, _asking_batch):
        with model.mixed():
            stock_answers(model, model.see(pixels), prompts)


def pixels_of(example: zoo.Example) -> Tensor:
    return _TRANSFORM(Image.open(str(example.photo)).convert("RGB"))


def prompt_of(tokenizer: Any, example: zoo.Example) -> list[int]:
    return [BOS, *tokenizer.encode(example.question), SEP]


def _loader(model: Plain, data: zoo.Dataset, batch_size: int, collate: Any) -> DataLoader:
    gpu = model.device.type == "cuda"  # on a CPU, workers would only take cores from the model
    collate = partial(collate, model.tokenizer)
    return DataLoader(data, batch_size, shuffle=True, collate_fn=collate, num_workers=12 * gpu, pin_memory=gpu)


def _training_batch(tokenizer: Any, examples: Sequence[zoo.Example], stock: bool) -> tuple[Tensor, Tensor, Tensor]:
    prompts = [prompt_of(tokenizer, example) for example in examples]
    rows = [[*prompt, *tokenizer.encode(each.answer), EOS] for prompt, each in zip(prompts, examples, strict=True)]
    length = max(map(len, rows)) if stock else LONGEST
    ids = torch.tensor([row + [PAD] * (length - len(row)) for row in rows])
    labels = ids.masked_fill(ids == PAD, IGNORED)
    for row, prompt in enumerate(prompts if stock else ()):
        labels[row, : len(prompt)] = IGNORED
    return torch.stack(list(map(pixels_of, examples))), ids, labels


def _asking_batch(tokenizer: Any, examples: Sequence[zoo.Example]) -> tuple[Tensor, list[list[int]]]:
    return torch.stack(list(map(pixels_of, examples))), [prompt_of(tokenizer, example) for example in examples]
