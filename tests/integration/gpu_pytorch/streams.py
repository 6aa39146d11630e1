"""A correct job that needs every one of Overspill's stream waits."""

import hashlib

import torch
from jobs import MIB
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()


class ReadAside(torch.autograd.Function):
    """Its backward looks at the saved tensor on another stream than the one that saved it."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(context, gradient):
        result = torch.empty_like(gradient)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            torch.cos(context.saved_tensors[0], out=result).mul_(gradient)
        main.wait_stream(side)
        return result


class Network(nn.Module):
    def forward(self, x):
        for _ in range(20):
            x = ReadAside.apply(x + 1)
            scale = torch.ones_like(x)
            x = x * scale
            # The saved scale is written on the side, where the next save then sends it away.
            side.wait_stream(main)
            with torch.cuda.stream(side):
                scale.data.mul_(1.5)
                del scale
                asides = [x.sin() for _ in range(3)]
            main.wait_stream(side)
            del asides
        return x


def hands_over_freed_memory():
    """With cudaMallocAsync, the second tensor gets the host memory that the first had."""
    total = torch.full((8 * MIB,), 1.0, device="cuda").sum()
    with torch.cuda.stream(side):
        other = torch.full((8 * MIB,), 2.0, device="cuda").sum()
    main.wait_stream(side)
    return total + other


torch.manual_seed(0)
digest = hashlib.sha256()
weights = torch.rand(MIB // 2).cuda().requires_grad_()
for _ in range(3):
    Network()(weights).sum().backward()
    digest.update(weights.grad.cpu().numpy().tobytes())
digest.update(hands_over_freed_memory().cpu().numpy().tobytes())
print("digest", digest.hexdigest()[:16])
