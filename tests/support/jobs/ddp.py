"""Trains with DistributedDataParallel over gloo; each rank prints a digest of its weights."""

import hashlib
import os

import torch
from torch import distributed, nn

distributed.init_process_group("gloo")
torch.manual_seed(0)
layers = [module for _ in range(8) for module in (nn.Conv2d(8, 8, 1), nn.Tanh())]
model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(16), nn.Flatten(), nn.Linear(2048, 2048))
model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
torch.manual_seed(1 + distributed.get_rank())
for _ in range(2):
    optimizer.zero_grad()
    model(torch.randn(4, 8, 384, 512)).square().mean().backward()
    optimizer.step()
weights = b"".join(parameter.detach().numpy().tobytes() for parameter in model.parameters())
os.write(1, f"digest {hashlib.sha1(weights).hexdigest()}\n".encode())
distributed.destroy_process_group()
