"""AdamW, for steps so short that `torch.optim.AdamW` would spend a fifth of each on its own accounts."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class Moments(nn.Module):
    """What AdamW remembers of one weight."""

    mean: Tensor  # of the gradient
    square: Tensor
    steps: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros_like(weight))
        self.register_buffer("square", torch.zeros_like(weight))
        self.register_buffer("steps", torch.zeros((), device=weight.device))


class AdamW(nn.Module):
    """PyTorch's fused update with its default settings. The state dict holds the moments alone."""

    def __init__(self, weights: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__()
        moments = {weight: Moments(weight) for weight in weights}
        for weight in moments:
            weight.grad = None  # a user's network may come with gradients, even of weights since frozen
        self.moments = nn.ModuleList(moments.values())
        self.rows = [(weight, *kept.buffers()) for weight, kept in moments.items()]
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    def descend(self, loss: Tensor) -> None:
        """One step. A weight that is frozen, or that `loss` does not depend on, stays as it is."""
        loss.backward()
        used = [(weight, weight.grad, *kept) for weight, *kept in self.rows if weight.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adamw(
            weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            lr=self.learning_rate, weight_decay=self.weight_decay, beta1=0.9, beta2=0.999, eps=1e-8,
        )  # fmt: skip
        for weight in weights:
            weight.grad = None
