"""Whole jobs for test_jobs.py: `jobs.py NAME [ARGUMENT...]`."""

import contextlib
import hashlib
import resource
import sys

import torch
from torch import nn

MIB = 1 << 20


def digest(tensors):
    data = b"".join(tensor.detach().contiguous().numpy().tobytes() for tensor in tensors)
    return hashlib.sha256(data).hexdigest()


def deep_model(width, depth):
    torch.manual_seed(0)
    return nn.Sequential(*(m for _ in range(depth) for m in (nn.Linear(width, width), nn.Tanh())))


def enabled(*wanted):
    """About 750 MiB of activations. With an argument, only 200 MiB more than PyTorch itself."""
    model = deep_model(64, 48)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model(torch.ones(8, 64)).sum().backward()
    budget = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 + 200 * MIB
    original = nn.Module.__call__
    import overspill

    with overspill.enable(ram=budget) if wanted else contextlib.nullcontext():
        for rows in (64_000, 50_000, 64_000):
            model(torch.rand(rows, 64)).square().mean().backward()
            optimizer.step()
    assert nn.Module.__call__ is original
    print(
        digest(model.parameters()),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 <= budget,
    )


def distributed(rank):
    from conftest import Forced
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    torch.distributed.init_process_group(
        "gloo", "file://" + sys.argv[3], rank=int(rank), world_size=2
    )

    def shard(model):
        mesh = init_device_mesh("cpu", (2,))
        for layer in model[::2]:
            fully_shard(layer, mesh=mesh)
        return fully_shard(model, mesh=mesh)

    forced = Forced()
    for wrap in (nn.parallel.DistributedDataParallel, shard):

        def run(_flush, wrap=wrap):
            model = wrap(deep_model(32, 4))
            optimizer = torch.optim.AdamW(model.parameters())
            for _ in range(3):
                model(torch.rand(8, 32) + int(rank)).sum().backward()
                optimizer.step()
            return [getattr(p, "full_tensor", p.detach)() for p in model.parameters()]

        assert forced.check(run) > 0
    torch.distributed.destroy_process_group()


def notebook():
    from jupyter_client.manager import run_kernel

    cell = """
import numpy, torch
from overspill import _activate
blocks = [numpy.full(50_000_000, i) for i in range(3)]
print(_activate.offload is not None, [int(block[-1]) for block in blocks])
"""
    with run_kernel() as client:
        reply = client.execute_interactive(cell, timeout=100)
    assert reply["content"]["status"] == "ok"


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:3])
