"""Runs an LSTM in the quickest way."""

import torch
from torch import Tensor, nn

MOST_STATES = 300_000  # values in one call
FEWEST_ROWS = 16


def lstm_states(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """The states of a batch-first LSTM: (batch, window, features) -> (batch, window, width).

    To train on a CPU, the kernel allocates a workspace many times their size. For a part of the batch, that
    stays in the processor's cache, and is not asked of the system anew at every step.
    """
    if not (lstm.training and x.is_cpu):
        return lstm(x)[0]
    rows = max(MOST_STATES // (x.shape[1] * lstm.hidden_size), FEWEST_ROWS)
    return torch.cat([lstm(part)[0] for part in x.tensor_split(-(-len(x) // rows))])
