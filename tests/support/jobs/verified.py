"""Jobs for `overspill verify`: `verified.py HOW`."""

import os
import sys
import time

import torch
from torch import nn

HOW = sys.argv[1]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.full((50 << 20,), 1.5))
        self.layers = nn.Sequential(nn.Linear(64, 256), nn.BatchNorm1d(256), nn.Linear(256, 64))

    def forward(self, x):
        scratch = torch.ones(60 << 20)  # for which the table must make way
        return {"logits": self.layers(x) * scratch[0]}


def main(rank=0):
    torch.manual_seed(os.getpid() if HOW == "unseeded" else rank)
    model = Net()
    optimizer = None if HOW == "inference" else torch.optim.AdamW(model.parameters())
    time.sleep(3 * rank)  # the other is done by then
    for step in range(1000):
        loss = model(torch.randn(32, 64))["logits"].square().mean()
        if optimizer:
            loss.backward()
            optimizer.step()
        print(step, os.getpid())


if __name__ == "__main__":
    if HOW == "two_processes":
        torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")
    else:
        main()
