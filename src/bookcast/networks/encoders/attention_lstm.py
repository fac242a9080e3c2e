"""An LSTM whose states are averaged by additive self-attention, read at the decision time."""

import torch
from torch import Tensor, nn

from bookcast.networks.encoders.dropout import Dropout
from bookcast.networks.encoders.recurrent import lstm_states

ATTENTION_UNITS = 32


class AttentionLSTM(nn.Module):
    def __init__(self, features: int, window: int, width: int = 40, dropout: float = 0.0) -> None:
        super().__init__()
        self.width = width
        self.lstm = nn.LSTM(features, width, batch_first=True)
        self.query = nn.Linear(width, ATTENTION_UNITS)
        self.key = nn.Linear(width, ATTENTION_UNITS, bias=False)
        self.score = nn.Linear(ATTENTION_UNITS, 1, bias=False)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        states = lstm_states(self.lstm, x)  # (batch, window, width)
        return self.dropout((self._weights(states) * states).sum(1))  # (batch, width)

    def attention(self, x: Tensor) -> Tensor:
        """(batch, 1 head, 1 query, window)"""
        return self._weights(lstm_states(self.lstm, x)).mT[:, None]

    def _weights(self, states: Tensor) -> Tensor:
        scores = self.score(torch.tanh(self.query(states[:, -1:]) + self.key(states)))
        return scores.softmax(1)  # (batch, window, 1)
