"""Scoring answers by how well they would caption the photo."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.widths import adapter

_SCALE = 20
"""Cosines differ by about a tenth, and must move logits by whole units."""


class AnswerMatch(nn.Module):
    """For a state h, the photo's global token g, and the answers' embeddings e with their mean ē:

        match_a = 20 (1 + Lin(h)) cos(g, e_a − ē)

    The embeddings never train, so a rare answer is known as well as a common one. Lin starts at zero, and learns
    which questions a caption cannot answer. The mean region stands in for a missing g, and another width is adapted.
    """

    embeddings: Tensor
    """[A,width], of unit length."""

    def __init__(self, state_width: int, region_width: int, width: int, answers: int) -> None:
        super().__init__()
        self.photo, self.gate = adapter(region_width, width), nn.Linear(state_width, 1)
        self.register_buffer("embeddings", torch.zeros(answers, width))
        for weight in self.gate.parameters():
            nn.init.zeros_(weight)

    def extend(self, embeddings: Tensor) -> None:
        self.embeddings = torch.cat([self.embeddings, F.normalize(embeddings, dim=1).to(self.embeddings)])

    def forward(self, states: Tensor, regions: zoo.Regions) -> Tensor:
        whole = regions.whole()
        answers = F.normalize(self.embeddings - self.embeddings.mean(0), dim=1)
        cosines = F.linear(F.normalize(self.photo(whole), dim=1), answers)
        match: Tensor = _SCALE * (1 + self.gate(states)) * cosines
        return match
