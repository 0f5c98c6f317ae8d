"""What a run says of its epochs."""

from zoo.training.settings import LOSS, Settings
from zoo.training.stopping import Epoch, choosing_metric, kept_epoch


def describe_epoch(line: Epoch, epochs: int, steps_per_epoch: int) -> str:
    losses = {"loss": line["loss"], "validation loss": line.get("validation_loss")}
    figures = [f"{name} {value:.3f}" for name, value in losses.items() if value is not None]
    if line["metrics"] and (metric := line["metric"]) != LOSS:
        figures.append(f"{metric} {line['metrics'][metric]:.2f}")
    step = f", step {line['step']:,}" if line["step"] % steps_per_epoch else ""
    return f"Epoch {line['epoch']} of {epochs}{step}: {', '.join(figures) or 'the start is kept'}"


def verdict(epochs: list[Epoch], settings: Settings, scored: str, steps_per_epoch: int) -> str:
    """Say what chose the epoch and why, and whether training did harm. Validation's own metric is `scored`."""
    metric, kept = choosing_metric(epochs, settings), kept_epoch(epochs, settings)
    reason = ""
    if metric == LOSS and not settings.metric:
        reason = ", since the answers are long" if scored == LOSS else f", since {scored} was 0 in every epoch"
    step = f" at step {kept['step']:,}" if kept["step"] % steps_per_epoch else ""
    harm = " Training made the model clearly worse, so its start is kept as the best. Try lower learning rates."
    return f"Validation {metric} chose epoch {kept['epoch']}{step}{reason}.{harm * (not kept['step'])}"
