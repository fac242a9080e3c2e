"""The training loop: AdamW on random batches, an average of the weights, and early stopping.

Noise and augmentation fade as training goes on. Little data stops early, while they are strong; much data
trains on until they are gone.
"""

import copy
import hashlib
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from bookcast.errors import BookcastError
from bookcast.files import staged
from bookcast.models.optimiser import AdamW
from bookcast.networks.network import Network
from bookcast.settings import Settings

LAYOUT = 1  # of a checkpoint's tensors; a fit starts afresh rather than continue from another
SHORTEST_ROUND = 100  # steps between validations
ROUND_GROWTH = 0.15  # a round is this share of the steps so far, so validation costs ever less
LONGEST_ROUND = 4_000
AVERAGE_EVERY = 10  # steps
NOISE_RING = 100_003  # numbers
FADING = 3_000  # steps in which noise and augmentation fall to 1/e, or a third of a smaller budget


class Training(Settings):
    method: Literal["descent", "trees", "sag", "none"] = "descent"
    scaling: Literal["standard", "min-max"] = "standard"
    steps: int = Field(20_000, ge=1)  # at most: batches, or rounds of boosting
    batch: int = Field(256, ge=2, le=65_536)
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    noise: float = Field(0.0, ge=0)  # added to each scaled input, at first
    augment: bool = True  # fills: waits cut short at random; moves: mirrored markets and shorter horizons
    average: int = Field(200, ge=0)  # steps that the average of the weights remembers at least; 0 for none
    patience: int = Field(5, ge=0)  # rounds without a better validation loss; 0 keeps the last weights
    max_samples: int = Field(4_000_000, ge=0)  # in each part of the split; 0 for all
    seed: int = Field(0, ge=0, lt=2**31)


class Round(NamedTuple):
    step: int
    training_loss: float
    validation_loss: float


class Checkpoint(NamedTuple):
    path: Path
    fit: str  # a hash of what is being fitted, so that no fit continues another's

    @classmethod
    def of(cls, path: Path | str, *facts: object) -> "Checkpoint":
        return cls(Path(path).expanduser(), hashlib.sha256(repr((LAYOUT, facts)).encode()).hexdigest())


# `now`, `past` and the labels of so many random samples, augmented with a strength from 0 to 1
Draw = Callable[[np.random.Generator, int, float], tuple[Tensor, ...]]
Report = Callable[[float], None]  # the share of the steps that is done


class Trainer:
    """Each round seeds itself, so that training continued from a checkpoint ends with the same weights."""

    def __init__(
        self, network: Network, training: Training, draw: Draw, block: int, lesson: nn.Module | None = None
    ) -> None:
        """`block` is about how many samples to draw at once.

        A `lesson` adds a loss of the latent and the last of the labels, and is discarded after training.
        """
        self.training, self.draw, self.block = training, draw, max(block // training.batch, 1)
        self.network, self.lesson = network, lesson
        self.noise = torch.zeros(0)
        self.average = copy.deepcopy(network) if training.average else network
        self.best = copy.deepcopy(network)
        weights = [*network.parameters(), *(lesson.parameters() if lesson else ())]
        self.optimiser = AdamW(weights, training.learning_rate, training.weight_decay)
        self.history: list[Round] = []

    def fit(
        self, validate: Callable[[Network], float], report: Report, checkpoint: Checkpoint | None
    ) -> Network:
        if checkpoint and checkpoint.path.exists():
            self._resume(checkpoint)
        while not self._finished():
            start = self.history[-1].step if self.history else 0
            length = min(max(SHORTEST_ROUND, round(ROUND_GROWTH * start)), LONGEST_ROUND)
            stop = min(start + length, self.training.steps)
            loss = self.run(start, stop)
            self.history.append(Round(stop, loss, validate(self.average.eval())))
            if not all(map(math.isfinite, self.history[-1])):
                raise BookcastError(f"the loss is not finite at step {stop}; lower the learning rate")
            if self._stale_rounds() == 0 or not self.training.patience:
                self.best.load_state_dict(self.average.state_dict())
            if checkpoint:
                self._save(checkpoint)
            report(stop / self.training.steps)
        return self.best.eval()

    def run(self, start: int, stop: int) -> float:
        """Take the steps from `start` to `stop`, and return their mean loss."""
        network, total = self.network.train(), self.network.scale_now.shift.new_zeros(())
        memory = max(self.training.average, ROUND_GROWTH * start)
        update_average = get_ema_multi_avg_fn(1 - AVERAGE_EVERY / max(memory, AVERAGE_EVERY))
        weights, averaged = list(network.parameters()), list(self.average.parameters())
        random = np.random.default_rng([self.training.seed, start])
        torch.manual_seed(random.integers(2**63))
        for step, batch in enumerate(self.batches(random, start, stop), start + 1):
            total += self.step(*batch)  # small tensors kept between large ones would fragment the heap
            if self.training.average and (step % AVERAGE_EVERY == 0 or step == stop):
                update_average(averaged, weights, None)
        for kept, buffer in zip(self.average.buffers(), network.buffers(), strict=True):
            kept.copy_(buffer)  # such as a batch norm's statistics
        return float(total) / (stop - start)

    def step(self, now: Tensor, past: Tensor, *labels: Tensor) -> Tensor:
        """Learn from one of `batches`, and return the head's loss."""
        latent = self.network.encode(now, past)
        loss = self.network.head.loss(latent, *(labels[:-1] if self.lesson else labels))
        self.optimiser.descend(loss + self.lesson(latent, labels[-1]) if self.lesson else loss)
        return loss.detach()

    def batches(self, random: np.random.Generator, start: int, stop: int) -> Iterator[tuple[Tensor, ...]]:
        """Drawing and scaling many batches at once spreads the cost of the calls."""
        size = self.training.batch
        for step in range(start, stop, self.block):
            strength = math.exp(-step / min(FADING, self.training.steps / 3))
            now, past, *labels = self.draw(random, min(self.block, stop - step) * size, strength)
            inputs = self.network.scaled(now, past, inplace=True)
            if self.training.noise:
                for x in inputs:
                    self._add_noise(x, self.training.noise * strength, random)
            yield from zip(*(x.split(size) for x in (*inputs, *labels)), strict=True)

    def _add_noise(self, x: Tensor, amount: float, random: np.random.Generator) -> None:
        """Fresh normal numbers would cost a quarter of a step, so they are cut from a ring, anywhere."""
        if not len(self.noise):
            ring = torch.randn(NOISE_RING, generator=torch.Generator().manual_seed(self.training.seed))
            self.noise = ring.repeat(2).to(x.device)
        noise = self.noise[random.integers(NOISE_RING) :]
        for part in x.view(-1).split(NOISE_RING):
            part.add_(noise[: len(part)], alpha=amount)

    def _stale_rounds(self) -> int:
        return len(self.history) - 1 - int(np.argmin([each.validation_loss for each in self.history]))

    def _finished(self) -> bool:
        return bool(self.history) and (
            self.history[-1].step >= self.training.steps or 0 < self.training.patience <= self._stale_rounds()
        )

    def _state(self) -> nn.Module:
        return nn.ModuleList(
            filter(None, (self.network, self.average, self.best, self.optimiser, self.lesson))
        )

    def _save(self, checkpoint: Checkpoint) -> None:
        metadata = {"fit": checkpoint.fit, "history": json.dumps(self.history)}
        with staged(checkpoint.path) as scratch:
            scratch.write_bytes(save(portable(self._state().state_dict()), metadata))

    def _resume(self, checkpoint: Checkpoint) -> None:
        try:
            with safe_open(checkpoint.path, "pt") as file:
                if (file.metadata() or {}).get("fit") != checkpoint.fit:
                    return
                history, tensors = file.metadata()["history"], {k: file.get_tensor(k) for k in file.keys()}  # noqa: SIM118
        except SafetensorError:
            return  # starting again ends in the same place
        self._state().load_state_dict(tensors)
        self.history = [Round(*each) for each in json.loads(history)]


def portable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors accepts: on the host, contiguous, and sharing no memory."""
    return {
        name: x.detach().cpu().clone(memory_format=torch.contiguous_format) for name, x in tensors.items()
    }


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError):
        raise BookcastError(f"the device {name!r} cannot be used here; try auto, cpu or cuda") from None
