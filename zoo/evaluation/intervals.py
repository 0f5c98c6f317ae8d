"""95% intervals that allow for questions about one photo being right or wrong together."""

from collections.abc import Callable

import numpy as np

Interval = tuple[float, float]
_FEW_DIFFER, _BLOCKS = 20, 50


def pseudo_values(figure: Callable[[np.ndarray], float], groups: np.ndarray) -> np.ndarray:
    """Spread a figure that is no mean, such as F1, over the questions, so that it can be treated as one.

    The values average to the figure, and vary between groups as it does when groups are resampled. They come from
    the delete-m jackknife (Busing et al. 1999), which computes `figure` on the rows outside each block of groups.
    """
    blocks = np.unique(groups, return_inverse=True)[1] % _BLOCKS
    whole, (numbers, first_rows) = figure(np.arange(len(groups))), np.unique(blocks, return_index=True)
    values = np.full(len(groups), whole, dtype=float)
    if len(numbers) > 1:
        others = [np.flatnonzero(blocks != number) for number in numbers]
        influence = np.nan_to_num([len(rows) * (whole - figure(rows)) for rows in others])
        values[first_rows] += influence - influence.mean()  # on one row, since a block's rows are not independent
    return values


def interval(values: np.ndarray, clusters: np.ndarray, *, percent: bool = False) -> Interval | None:
    """Return Student's interval for the mean, on its cluster-robust standard error; None with a single photo.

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


def paired_interval(differences: np.ndarray, clusters: np.ndarray, *, largest: float) -> Interval | None:
    """Return Student's interval for the mean of paired differences, widened where few photos differ.

    Their variance is then mostly unseen, so two imagined photos are added to it, on which each side wins by
    `largest`: Agresti and Min's (2005) adjustment for paired proportions, with whole counts in place of halves.
    """
    from scipy.special import stdtrit

    ends = interval(differences, clusters)
    defined = np.isfinite(differences)
    if ends is None or np.count_nonzero(np.bincount(clusters[defined], weights=differences[defined])) >= _FEW_DIFFER:
        return ends
    photos = len(np.unique(clusters[defined]))
    centre, reach = (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2
    reach = float(np.hypot(reach, stdtrit(photos - 1, 0.975) * 2**0.5 * largest / photos))
    return centre - reach, centre + reach
