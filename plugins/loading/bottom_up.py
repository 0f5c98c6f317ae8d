"""The regions that LXMERT and VL-BERT were pretrained on."""

import warnings

import zoo

BOTTOM_UP = "bottom-up features"


def warn_of_other_regions(model: str, pretrained_width: int, wiring: zoo.Wiring) -> None:
    """Call this where pretrained weights were loaded."""
    fits = wiring.region_width == pretrained_width
    if fits and wiring.region_source == BOTTOM_UP:
        return
    afresh = "" if fits else ", and its first layer for regions starts afresh"
    warnings.warn(
        f"{model} was pretrained on bottom-up features of width {pretrained_width:,}. These regions, of width "
        f"{wiring.region_width:,}, come from {wiring.region_source or 'another encoder'}: its weights lose much of "
        f"their worth{afresh}. features(path=FILE.tsv) reads its own detector's.",
        zoo.ZooWarning,
        stacklevel=2,
    )
