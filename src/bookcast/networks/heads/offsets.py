"""How the encoder's vector enters a head."""

import torch
from torch import Tensor, nn


class Offsets(nn.Module):
    """A linear map that starts at zero, so that its head starts at the marginal. It may have no inputs."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, latent: Tensor) -> Tensor:
        return nn.functional.linear(latent, self.weight, self.bias)
