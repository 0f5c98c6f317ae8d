"""95% intervals that allow for questions about one photo being right or wrong together."""

from collections.abc import Hashable, Iterable

import numpy as np

Interval = tuple[float, float]


def clusters_of(photos: Iterable[Hashable]) -> np.ndarray:
    """A number for each question, equal where the photo is."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(photo, len(numbers)) for photo in photos], dtype=np.intp)


def interval(values: np.ndarray, clusters: np.ndarray, *, percent: bool = False) -> Interval | None:
    """Student's interval for the mean, on its cluster-robust standard error. None with a single photo.

    For a percentage it is Wilson's, on the number of independent questions that would give that error.
    So it stays within 0 to 100, and a perfect score on a few photos is not taken for certainty.
    """
    from scipy.special import stdtrit

    defined = np.isfinite(values)
    values, clusters = values[defined], clusters[defined]
    photos = int(np.count_nonzero(np.bincount(clusters)))
    if photos < 2:
        return None
    mean = float(values.mean())
    residuals = np.bincount(clusters, weights=values - mean)
    variance = photos / (photos - 1) * float(np.square(residuals).sum()) / len(values) ** 2
    t = float(stdtrit(photos - 1, 0.975))
    if not percent:
        return mean - t * variance**0.5, mean + t * variance**0.5
    spread = mean * (100 - mean)
    independent = spread / variance if variance > 1e-12 and spread > 0 else photos
    pull = t**2 / independent
    centre = (mean + 50 * pull) / (1 + pull)
    reach = (pull * max(spread, 0) + (50 * pull) ** 2) ** 0.5 / (1 + pull)
    return max(min(centre - reach, mean), 0.0), min(max(centre + reach, mean), 100.0)
