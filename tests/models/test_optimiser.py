import copy

import torch
from torch import nn

from bookcast.models.optimiser import AdamW


def test_the_steps_are_those_of_pytorch_with_frozen_and_unused_weights():
    ours = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 1), nn.Linear(4, 1)])
    ours[0](torch.ones(4)).sum().backward()
    ours[0].bias.requires_grad_(False)
    theirs, x = copy.deepcopy(ours), torch.randn(16, 4)
    lean, usual = (
        AdamW(ours.parameters(), 0.01, 0.1),
        torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1),
    )
    for step in range(20):
        last = 1 + (step % 3 == 0)
        lean.descend(ours[last](ours[0](x)).square().mean())
        usual.zero_grad()
        theirs[last](theirs[0](x)).square().mean().backward()
        usual.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
