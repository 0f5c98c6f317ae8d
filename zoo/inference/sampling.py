"""Drawing each token at random, in place of taking the likeliest."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zoo.data.examples import Example
from zoo.data.groups import content_hash
from zoo.data.identity import json_digest


@dataclass(frozen=True)
class Sampler:
    """Nucleus sampling (Holtzman et al. 2020), for one batch."""

    temperature: float
    top_p: float
    draws: Tensor
    """[B,N]: a uniform number for each token of each row."""

    @classmethod
    def of(cls, asked: Sequence[Example], tokens: int, temperature: float, top_p: float, seed: int | None) -> "Sampler":
        """With a seed, a row's draws follow from that and from what it asks, whatever else is in its batch."""

        def draws(example: Example) -> np.ndarray:
            own = [seed, example.question, example.history, *map(content_hash, example.photos)]
            entropy = secrets.randbits(64) if seed is None else int(json_digest(own), 16)
            return np.random.default_rng(entropy).random(tokens, dtype=np.float32)

        return cls(temperature, top_p, torch.from_numpy(np.stack(list(map(draws, asked)))))

    def __call__(self, logits: Tensor, rows: Tensor, place: int) -> tuple[Tensor, Tensor]:
        """Draw a token [n,1] for these rows, and return it after the model's own log-probability of it."""
        log_probs = logits.float().log_softmax(-1)
        shares, tokens = (
            ((log_probs - log_probs.amax(-1, keepdim=True)) / self.temperature).softmax(-1).sort(descending=True)
        )
        sums = shares.masked_fill(shares.cumsum(-1) - shares >= self.top_p, 0).cumsum(-1)
        drawn = self.draws[:, place, None].to(rows.device)[rows] * sums[:, -1:]
        tokens = tokens.gather(1, (sums < drawn).sum(1, keepdim=True))
        return log_probs.gather(1, tokens), tokens
