"""Trains and validates a model whose sizes are round, and prints a digest of its weights."""

import hashlib
import sys

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(512, 512), nn.Tanh(), nn.Linear(512, 512), nn.Tanh())
        self.add_module(sys.argv[1], nn.Softmax(-1))

    def forward(self, batch):
        hidden = self.body(batch)
        return getattr(self, sys.argv[1])(hidden)


torch.manual_seed(0)
model = Net()
optimizer = torch.optim.Adam(model.parameters())
forward = torch.compile(model, backend="aot_eager") if "compiled" in sys.argv else model
for _ in range(3):
    optimizer.zero_grad()
    forward(torch.randn(8192, 512)).max().backward()
    optimizer.step()
with torch.no_grad(), torch.profiler.profile(profile_memory=True) as profiler:
    model(torch.randn(1024, 512))
print(max(event.cpu_memory_usage for event in profiler.events()))
print(
    hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
