"""What the plain statements of the papers' equations share. They take one row at a time, in float64, unpadded."""

import torch

import zoo


class Weights:
    """A part's tensors by name."""

    def __init__(self, part):
        self.tensors = part.state_dict(keep_vars=True)

    def __getitem__(self, name):
        return self.tensors[name]

    def lin(self, name, x):
        return x @ self[f"{name}.weight"].T + self.tensors.get(f"{name}.bias", 0)

    def lstm_step(self, name, x, hidden, cell):
        """`name` has a {} for the tensor, as in "network.{}_l0"."""
        i, f, g, o = (self._gates(name, "ih", x) + self._gates(name, "hh", hidden)).chunk(4)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        return o.sigmoid() * cell.tanh(), cell

    def gru_step(self, name, x, hidden):
        (xr, xz, xn), (hr, hz, hn) = self._gates(name, "ih", x).chunk(3), self._gates(name, "hh", hidden).chunk(3)
        keep = (xz + hz).sigmoid()
        return (1 - keep) * (xn + (xr + hr).sigmoid() * hn).tanh() + keep * hidden

    def _gates(self, name, side, x):
        return self[name.format(f"weight_{side}")] @ x + self[name.format(f"bias_{side}")]


def unit(x):
    return x / x.norm(dim=-1, keepdim=True)


def shaken(part):
    """In float64, with every weight moved off its starting value: a zero would hide its term."""
    with torch.no_grad():
        for weight in part.double().parameters():
            weight += 0.1 * torch.randn_like(weight)
    return part


def padded(lengths, width):
    """Random rows whose padding holds large junk, and their mask."""
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    values = torch.randn(*mask.shape, width, dtype=torch.float64)
    return torch.where(mask[..., None], values, 50 * values).requires_grad_(), mask


def random_text(wiring, regions=(5, 3, 4), words=(2, 6, 4)):
    features, real = padded(regions, wiring.region_width)
    states, mask = padded(words, wiring.text_width)
    return zoo.Text(
        states=states,
        mask=mask,
        pooled=torch.randn(len(words), wiring.pooled_width, dtype=torch.float64),
        regions=zoo.Regions(features=features, mask=real, boxes=torch.rand(*real.shape, 4)),
        layers=tuple(
            zoo.Memory(states=layer, mask=kept)
            for layer, kept in (padded([n + 3 for n in words], wiring.text_width) for _ in range(wiring.layers))
        ),
    )


def assert_same(actual, expected, inputs, tolerance=1e-9):
    """Equal values, and equal gradients of a random mixture of them."""
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)
    mixture, inputs = torch.randn_like(expected), [each for each in inputs if each.requires_grad]
    ours, theirs = (
        torch.autograd.grad(each, inputs, mixture, retain_graph=True, materialize_grads=True)
        for each in (actual, expected)
    )
    torch.testing.assert_close(ours, theirs, atol=100 * tolerance, rtol=100 * tolerance)
