"""Runs an LSTM in the quickest way."""

import torch
from torch import Tensor, nn


def lstm_states(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """The states of a one-layer, batch-first LSTM: (batch, window, features) -> (batch, window, width).

    To train on a CPU, a cell at a time beats the fused kernel, which works out the input's gradient even
    where none is wanted, and allocates a large workspace at every step.
    """
    if not (lstm.training and x.is_cpu):
        return lstm(x)[0]
    state = memory = x.new_zeros(len(x), lstm.hidden_size)
    states = []
    for row in x.unbind(1):
        state, memory = torch.lstm_cell(row, (state, memory), *lstm.parameters())
        states.append(state)
    return torch.stack(states, 1)
