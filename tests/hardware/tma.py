"""A Triton kernel that loads through Hopper's tensor memory accelerator, where Triton has that."""

import torch

try:
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor
except ImportError:
    triton = None

TILE = 64


def kernels():
    if triton is None:
        return {}

    @triton.jit
    def double(source, target, tile: tl.constexpr):
        corner = [tl.program_id(0) * tile, tl.program_id(1) * tile]
        target.store(corner, source.load(corner) * 2)

    def run(x):
        result = torch.empty_like(x)
        described = [TensorDescriptor.from_tensor(tensor, [TILE, TILE]) for tensor in (x, result)]
        double[x.shape[0] // TILE, x.shape[1] // TILE](*described, TILE)
        return result

    return {"TMA": run}
