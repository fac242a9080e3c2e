"""One LSTM layer, read at the decision time."""

from torch import Tensor, nn

from bookcast.networks.encoders.dropout import Dropout
from bookcast.networks.encoders.recurrent import lstm_states


class LSTM(nn.Module):
    def __init__(self, features: int, window: int, width: int = 20, dropout: float = 0.0) -> None:
        super().__init__()
        self.width = width
        self.lstm = nn.LSTM(features, width, batch_first=True)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        states = lstm_states(self.lstm, x)  # (batch, window, width)
        return self.dropout(states[:, -1])
