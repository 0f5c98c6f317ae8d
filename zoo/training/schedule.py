"""The learning-rate schedule."""

import warnings

from torch.optim import Optimizer, lr_scheduler

from zoo.training.settings import Settings


def schedule(optimiser: Optimizer, settings: Settings, *, total: int, done: int) -> lr_scheduler.LRScheduler:
    """A linear warm-up, and then the decay. The steps `done` are replayed, so checkpoints need not hold it."""
    warm = round(settings.warmup * total if settings.warmup < 1 else settings.warmup)
    rest = max(1, total - warm)
    scheduler: lr_scheduler.LRScheduler = {
        "linear": lambda: lr_scheduler.LinearLR(optimiser, 1, 0, rest),
        "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimiser, rest),
        "constant": lambda: lr_scheduler.ConstantLR(optimiser, 1),
        "exponential": lambda: lr_scheduler.ExponentialLR(optimiser, 0.5 ** (1 / settings.half_life)),
    }[settings.schedule]()
    if warm:
        rising = lr_scheduler.LinearLR(optimiser, 1 / warm, 1, max(1, warm - 1))
        scheduler = lr_scheduler.SequentialLR(optimiser, [rising, scheduler], [warm])
    with warnings.catch_warnings(action="ignore"):  # of steps that the optimiser has not taken in this process
        for _ in range(done):
            scheduler.step()
    return scheduler
