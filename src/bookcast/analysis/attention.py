"""Where a network with attention looks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bookcast.features.windows import Batch
from bookcast.models.model import Model

LONGEST_MAP = 2_000  # steps; a map's memory grows with the square
AVERAGED = 32  # samples


class Attention(NamedTuple):
    """The weights of the top layer, with the oldest step first. A prediction uses only the last row."""

    example: np.ndarray  # (heads, query step, key step); some encoders have only the last query
    mean: np.ndarray  # (heads, key step): the last row, averaged over samples
    networks: int  # that attend; these are the weights of the first


@torch.no_grad()
def attention_of(model: Model, samples: Batch, example: int) -> Attention | None:
    """None if no encoder has an `attention` method, or if the window is too long to map."""
    encoders = list(_attending(model.network))
    if not encoders or not 1 < model.recipe.inputs.window <= LONGEST_MAP:
        return None
    spread = np.unique(np.linspace(0, len(samples.now) - 1, AVERAGED).astype(np.int64))
    seen: list[Tensor] = []
    with encoders[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        model.network.latent(*model.tensors(Batch(*(part[[example, *spread]] for part in samples))))
    maps = (encoders[0].attention(window[None])[0].cpu() for window in seen[0])  # type: ignore[operator]
    shown, last_rows = next(maps), [each[:, -1].clone() for each in maps]
    return Attention(shown.numpy(), torch.stack(last_rows).mean(0).numpy(), len(encoders))


def _attending(module: nn.Module) -> Iterator[nn.Module]:
    """The outermost modules that can show their weights. A layer that is merely called so cannot."""
    if callable(getattr(type(module), "attention", None)):
        yield module
    else:
        for child in module.children():
            yield from _attending(child)
