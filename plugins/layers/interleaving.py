"""Putting photos' tokens among a prompt's words."""

import torch
from torch import Tensor


def interleaved(words: Tensor, photos: Tensor, slots: Tensor) -> Tensor:
    """Return the order [B,T+R] in which to read the words and then the photos' tokens, with all padding last.

    `words` [B,T] and `photos` [B,R] are masks, and `slots` [B,R] or [B,1] counts the words before each photo token.
    """
    (rows, length), count, device = words.shape, photos.shape[1], words.device
    of_words = (torch.arange(length, device=device) * (count + 1) + count).expand(rows, -1)
    ranks = torch.cat([of_words, slots * (count + 1) + torch.arange(count, device=device)], dim=1)
    return (ranks + ~torch.cat([words, photos], dim=1) * (length + 1) * (count + 1)).argsort(dim=1, stable=True)
