"""The stack neural module network (Hu et al. 2018), which needs no parser and no sampling."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.rescaling import photo_norm
from zoo_plugins.layers.widths import adapter

MODULES = ("noop", "find", "transform", "filter", "and", "describe")
_POINTER_TEMPERATURE = 0.2


class ModuleNetwork(zoo.Fusion):
    """At each step a controller weighs six modules and gives them an argument c. All six run on a stack of maps
    over the regions v and on a memory m, and their outcomes are averaged by those weights.

        noop        changes nothing
        find        pushes Lin(unit(v_k ⊙ Lin(c)))
        transform   replaces the top map a with Lin(unit(v_k ⊙ Lin(c) ⊙ pool(a))),  pool(a) = Σ_k softmax(a)_k v_k
        and         replaces the top two maps with their minimum
        filter      find, then and
        describe    m = Lin([c; m; unit(Lin(c) ⊙ pool(a))]); the four above clear m

    The result is [query; m]. The attention is the top map after each step, and the note names each step's module.

    The controller reads the query q and the question's states h, with c_0 learned, and gives the weights w:

        u_t = Lin([Lin_t(q); c_{t−1}])
        w_t = softmax(Lin(ELU(Lin(u_t))))
        c_t = Σ_i softmax_i(Lin(u_t ⊙ h_i)) h_i
    """

    traits = zoo.Traits(reads_regions=True, reads_question=True)
    tiny = {"dim": 24, "steps": 3}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width of the controller, the modules and the memory.")
        steps: int = Field(default=12, ge=2, description="The length of a layout.")
        stack: int = Field(default=6, ge=2, description="How many maps the stack holds.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = wiring.query_width + spec.dim
        self.region = nn.Linear(wiring.region_width, spec.dim, bias=False)
        self.region_bias = nn.Parameter(torch.zeros(spec.dim))  # apart, so that the photo's norm can be applied late
        self.controller = _Controller(spec, wiring)
        self.find, self.transform = _Match(spec.dim), _Match(spec.dim)
        self.aspect = nn.Linear(spec.dim, spec.dim)
        self.describe = nn.Linear(3 * spec.dim, spec.dim)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        regions = text.regions
        values = (regions.project(self.region) / photo_norm(regions) + self.region_bias).to(self.region_bias.dtype)
        directions = _unit(values)  # [B,R,dim]
        squares = directions.square()
        stack = _Stack.empty(values, queries.shape[1], self.spec.stack)
        memory = values.new_zeros(*queries.shape[:2], self.spec.dim)
        attention = zoo.masked_softmax(stack.top(), regions.mask)  # [B,Q,R]
        maps, layout = [], []
        for weights, argument in self.controller(queries, text):
            pooled = regions.attend(attention, values)
            found = stack.push(self.find(directions, squares, argument))
            transformed = stack.write(self.transform(directions, squares, argument, pooled))
            stack = _Stack.mix([stack, found, transformed, found.intersect(), stack.intersect(), stack], weights)
            described = self.describe(torch.cat([argument, memory, _unit(self.aspect(argument) * pooled)], dim=-1))
            memory = weights[..., :1] * memory + weights[..., -1:] * described
            attention = zoo.masked_softmax(stack.top(), regions.mask)
            maps.append(attention)
            layout.append(weights[:, 0])
        # Reading the layout waits for the device, which no training step may do.
        notes = () if self.training or torch.is_grad_enabled() else _spell(torch.stack(layout, dim=1))
        return zoo.Fused(states=torch.cat([queries, memory], dim=-1), attention=torch.stack(maps, dim=2), notes=notes)


class _Controller(nn.Module):
    """Gives each step its modules' weights and their argument."""

    def __init__(self, spec: ModuleNetwork.Spec, wiring: zoo.Wiring) -> None:
        super().__init__()
        dim = spec.dim
        self.first = nn.Parameter(torch.randn(dim) / dim**0.5)
        self.word = adapter(wiring.text_width, dim)
        self.steps = nn.Linear(wiring.query_width, spec.steps * dim)
        self.join = nn.Linear(2 * dim, dim)
        self.choose = nn.Sequential(nn.Linear(dim, dim), nn.ELU(), nn.Linear(dim, len(MODULES)))
        self.score = nn.Linear(dim, 1, bias=False)

    def forward(self, queries: Tensor, text: zoo.Text) -> list[tuple[Tensor, Tensor]]:
        """For each step, the modules' weights [B,Q,6] and their argument [B,Q,dim]."""
        words, argument = self.word(text.states), self.first.expand(*queries.shape[:2], -1)
        steps = []
        for query in self.steps(queries).split(len(self.first), dim=-1):
            control = self.join(torch.cat([query, argument], dim=-1))
            argument = zoo.masked_softmax((control * self.score.weight) @ words.mT, text.mask) @ words
            steps.append((self.choose(control).softmax(-1), argument))
        return steps


class _Match(nn.Module):
    """The map Lin(unit(v_k ⊙ x)), where x is Lin(c), times anything pooled."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.argument = nn.Linear(dim, dim)
        self.score = nn.Linear(dim, 1)

    def forward(self, directions: Tensor, squares: Tensor, argument: Tensor, pooled: Tensor | float = 1.0) -> Tensor:
        # As two matrix products, so that no step holds [B,Q,R,dim]. Unit factors keep the squares in half's range.
        sought = _unit(self.argument(argument) * pooled)
        lengths = (sought.square() @ squares.mT).clamp(min=1e-7).sqrt()
        return (sought * self.score.weight) @ directions.mT / lengths + self.score.bias  # [B,Q,R]


@dataclass(frozen=True)
class _Stack:
    """A differentiable stack. Where the pointer would leave either end, it stays."""

    maps: Tensor
    """[B,Q,L,R]"""
    pointer: Tensor
    """[B,Q,L,1]; sums to one."""

    @classmethod
    def empty(cls, values: Tensor, queries: int, depth: int) -> "_Stack":
        batch, regions, _ = values.shape
        pointer = F.pad(values.new_ones(batch, queries, 1, 1), (0, 0, 0, depth - 1))
        return cls(values.new_zeros(batch, queries, depth, regions), pointer)

    @classmethod
    def mix(cls, stacks: list["_Stack"], weights: Tensor) -> "_Stack":
        """The mean by weights [B,Q,len(stacks)], with its pointer sharpened."""
        shares = weights[..., None, None]
        maps = (torch.stack([each.maps for each in stacks], dim=2) * shares).sum(2)
        pointer = (torch.stack([each.pointer for each in stacks], dim=2) * shares).sum(2)
        return cls(maps, (pointer / _POINTER_TEMPERATURE).softmax(2))

    def top(self) -> Tensor:
        return (self.pointer * self.maps).sum(2)

    def write(self, top: Tensor) -> "_Stack":
        return _Stack(self.pointer * top[:, :, None] + (1 - self.pointer) * self.maps, self.pointer)

    def push(self, top: Tensor) -> "_Stack":
        return _Stack(self.maps, _lowered(self.pointer.flip(2)).flip(2)).write(top)

    def intersect(self) -> "_Stack":
        popped = _Stack(self.maps, _lowered(self.pointer))
        return popped.write(torch.minimum(self.top(), popped.top()))


def _lowered(pointer: Tensor) -> Tensor:
    bottom, rest = pointer[:, :, :2].sum(2, keepdim=True), pointer[:, :, 2:]
    return torch.cat([bottom, rest, torch.zeros_like(bottom)], dim=2)


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1, eps=1e-7)


def _spell(layouts: Tensor) -> tuple[str, ...]:
    """For weights [B,steps,6], each step's heaviest module and its weight, such as "find 97% → describe 88%"."""
    shares, chosen = layouts.max(-1)
    return tuple(
        " → ".join(f"{MODULES[module]} {share:.0%}" for module, share in zip(*row, strict=True))
        for row in zip(chosen.tolist(), shares.tolist(), strict=True)
    )
