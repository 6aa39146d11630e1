"""Prints the CPU time that a pass spends on each tensor that it saves: `hook_cost.py [HOW]`.

It runs no kernel, so under Overspill the difference is what the hooks cost. The card is 2 GiB.
"""

import json
import sys
import time
from ctypes import CDLL, c_uint64

import torch
from jobs import MIB
from torch import nn

TENSORS, PASSES = 400, 100


class Keep(torch.autograd.Function):
    @staticmethod
    def forward(context, token):
        context.save_for_backward(torch.empty(MIB, dtype=torch.uint8, device="cuda"))
        return token.view(1)

    @staticmethod
    def backward(context, gradient):
        assert context.saved_tensors[0].numel() == MIB
        return gradient


class Chain(nn.Module):
    def forward(self, token):
        for _ in range(TENSORS):
            token = Keep.apply(token)
        return token


def copy_out_and_back():
    """What the simulator itself spends on moving the tensors."""
    for _ in range(TENSORS):
        for target, source in ((pinned, on_card), (on_card, pinned)):
            driver.cuMemcpyAsync(*map(c_uint64, (target.data_ptr(), source.data_ptr(), MIB, 0)))
            driver.cuCtxSynchronize()


if sys.argv[1:] == ["copies"]:
    on_card = torch.empty(MIB, dtype=torch.uint8, device="cuda")
    driver, pinned = CDLL("libcuda.so.1"), on_card.cpu().pin_memory()
if sys.argv[1:] == ["enable"]:
    import overspill

    overspill.enable()
if sys.argv[1:] == ["overflow"]:  # once, which is what puts the hooks in
    torch.empty(2100 * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    time.sleep(1)
model, times = Chain(), []
for _ in range(PASSES):
    began = time.process_time()
    model(torch.ones(1, requires_grad=True)).backward()
    if sys.argv[1:] == ["copies"]:
        copy_out_and_back()
    times.append(time.process_time() - began)
print(json.dumps({"seconds": sum(times[1:]) / (PASSES - 1) / TENSORS}))
