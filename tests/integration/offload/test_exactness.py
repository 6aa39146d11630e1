"""PyTorch's features behave the same with every saved tensor forced out."""

import gc
import threading
import weakref

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def leaf(*shape):
    return torch.randn(*shape, requires_grad=True)


def mlp():
    return nn.Sequential(
        nn.Linear(16, 32), nn.RReLU(), nn.BatchNorm1d(32), nn.GELU(), nn.Linear(32, 4)
    )


def gradients(model, loss, flush):
    flush()
    loss.backward()
    return [weight.grad for weight in model.parameters()], list(model.buffers())


def test_a_shared_storage_is_copied_once_and_keeps_its_strides(forced):
    def run(flush):
        x = leaf(8, 6)
        y = x * 2
        views = [y, y.t(), y[2:, ::2], y[1].expand(5, 6), y.view(torch.int32).view(torch.float32)]
        outputs = [(view * x.sum()).grad_fn for view in views] + [view.sin() for view in views[:4]]
        layouts = [(v.shape, v.stride(), v.storage_offset()) for v in views[:4]]
        sines = outputs[5:]
        del y, views, outputs
        flush()
        back = [sine.grad_fn._saved_self for sine in sines]
        assert [(v.shape, v.stride(), v.storage_offset()) for v in back] == layouts
        assert len({v.untyped_storage().data_ptr() for v in back}) == 1
        return torch.autograd.grad(sum(sine.sum() for sine in sines), x)

    assert forced.check(run) == 8 * 6 * 4


HOLDERS = {
    "tensor": lambda y: y,
    "view": lambda y: y[1:],
    "storage": lambda y: y.untyped_storage(),
    "numpy": lambda y: y.detach().numpy(),
    "dlpack": lambda y: torch.utils.dlpack.to_dlpack(y.detach()),
    "shared memory": lambda y: y.detach().share_memory_() is None,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_what_anyone_else_holds_stays(forced, holder):
    with forced():
        before = forced.total("sent")
        y = leaf(100) * 2
        held = HOLDERS[holder](y)
        z = y.sin()
        del y
        forced.flush()
        assert forced.total("sent") == before
        del held, z


def test_memory_that_numpy_owns_stays(forced):
    def run(flush):
        x = leaf(100)
        array = torch.ones(100).numpy().copy()
        z = x * torch.from_numpy(array)
        flush()
        array += 1
        return torch.autograd.grad(z.sum(), x)

    assert forced.check(run) == 0


@pytest.mark.parametrize("kind", ["activation", "weight"])
def test_in_place_changes_are_still_an_error(forced, kind):
    with forced():
        x = leaf(100)
        y = x * 2 if kind == "activation" else x
        z = y.sin()
        with torch.no_grad():
            y.add_(1)
        del y
        forced.flush()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            z.sum().backward()


def test_a_buffer_whose_data_is_replaced(forced):
    """PyTorch keeps the tensor itself, so backward sees the new data."""

    def run(flush):
        x, buffer = leaf(100), torch.ones(100)
        z = (x * buffer).exp()
        buffer.data = torch.full((100,), 2.0)
        flush()
        return torch.autograd.grad(z.sum(), x)

    assert forced.check(run) > 0


def under_vmap(backward):
    return torch.func.vmap(backward)(torch.ones(2, 50))


def under_jvp(backward):
    return torch.func.jvp(backward, (torch.ones(50),), (torch.ones(50),))


def in_inference_mode(backward):
    with torch.inference_mode():
        return backward(torch.ones(50))


@pytest.mark.parametrize("wrap", [under_vmap, under_jvp, in_inference_mode])
def test_backward_in_another_mode(forced, wrap):
    def run(flush):
        x = leaf(50)
        y = (x * 2).sin().exp() * 2
        flush()
        first = wrap(lambda v: torch.autograd.grad(y, x, v, retain_graph=True))
        return first, torch.autograd.grad(y.sum(), x)

    assert forced.check(run) > 0


def test_tensors_written_after_they_are_saved(forced):
    """RReLU's noise and batch norm's running statistics."""

    def run(flush):
        model = mlp()
        return gradients(model, model(torch.randn(8, 16)).sum(), flush)

    assert forced.check(run) > 0


def test_retain_graph_and_double_backward(forced):
    def run(flush):
        x = leaf(50)
        y = (x * 2).sin().exp().sum()
        results = []
        for _ in range(2):
            flush()
            results += torch.autograd.grad(y, x, retain_graph=True)
        (first,) = torch.autograd.grad(y, x, create_graph=True)
        flush()
        return results, torch.autograd.grad(first.square().sum(), x)

    assert forced.check(run) >= 3 * 400


def test_a_forward_without_backward_leaves_nothing(forced):
    gc.collect()
    gc.disable()
    try:
        with forced():
            x = leaf(100)
            y = (x * 2).exp().tanh()
            forced.flush()
            assert any(stash.storage is None for stash in forced.stashes())
            output = weakref.ref(y)
            del y
        assert output() is None and not forced.stashes()
    finally:
        gc.enable()


def test_autocast_and_channels_last(forced):
    def run(flush):
        model = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.ReLU(True), nn.MaxPool2d(2), nn.Conv2d(8, 4, 3)
        )
        model.to(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(torch.randn(2, 3, 16, 16).to(memory_format=torch.channels_last)).sum()
        return gradients(model, loss, flush)

    assert forced.check(run) > 0


class Tagged(torch.Tensor):
    pass


def test_sparse_conjugate_and_subclassed_tensors(forced):
    def run(flush):
        x = leaf(6, 6)
        sparse = torch.sparse.mm((x * 2).relu().to_sparse(), x * 3).sum()
        z = torch.complex(x, x * 2)
        conjugate = (z.conj() * z).real.sum() + z.conj().imag.sin().sum()
        tagged = (x * 4).as_subclass(Tagged).sin().sum().as_subclass(torch.Tensor)
        del z
        flush()
        return torch.autograd.grad(sparse + conjugate + tagged, x)

    assert forced.check(run) > 0


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(forced, reentrant):
    def run(flush):
        model = nn.Sequential(mlp(), nn.Linear(4, 16), nn.Dropout(), mlp())
        calls = []
        model[0].register_forward_pre_hook(lambda *_: calls.append(1))
        x = checkpoint(model[:2], leaf(8, 16) * 2, use_reentrant=reentrant)
        loss = checkpoint(model[2:], x, use_reentrant=reentrant).sum()
        del x
        return gradients(model, loss, flush), len(calls)

    assert forced.check(run) > 0


@pytest.mark.parametrize("whole_thread", [False, True])
def test_the_jobs_own_hooks_win(forced, whole_thread):
    def count_packs():
        packed = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: packed.append(1) or t, lambda t: t):
            mlp()(torch.randn(8, 16)).sum().backward()
            with pytest.raises(RuntimeError, match="saved tensor hooks"):
                torch.func.grad(torch.sin)(torch.tensor(1.0))
        return len(packed)

    expected, before = count_packs(), forced.total("sent")
    with forced() if whole_thread else forced.modules_only():
        assert count_packs() == expected
    assert forced.total("sent") == before


def test_hooks_on_a_single_saved_tensor(forced):
    """PyTorch allows one pair a tensor. What is computed outside a module has none of ours."""
    with forced.modules_only():
        y = mlp()(torch.randn(8, 16)).sin()
        y.grad_fn._raw_saved_self.register_hooks(lambda t: t, lambda t: t)
        y.sum().backward()


class Functional(nn.Linear):
    def forward(self, x):
        def inner(row):
            return nn.Linear.forward(self, row).tanh().sum()

        slopes = torch.func.vmap(torch.func.grad(inner))(x * 2)
        return (slopes * 2).sin() + torch.func.hessian(inner)(x[0]).sum()


def test_torch_func(forced):
    def run(flush):
        model = Functional(5, 3)
        outside = torch.func.jacrev(model)(torch.randn(2, 5))
        tangent = torch.func.jvp(torch.sin, (torch.ones(3),), (torch.ones(3),))
        return gradients(model, model(torch.randn(4, 5)).sum(), flush), outside, tangent

    assert forced.check(run) > 0


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_torch_compile(forced, backend):
    def run(flush):
        torch._dynamo.reset()
        model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 32), nn.Tanh())
        compiled = torch.compile(model, backend=backend, fullgraph=True)
        loss = compiled(torch.randn(8, 16)).sum() + compiled(torch.randn(8, 16)).sum()
        return gradients(model, loss, flush)

    assert forced.check(run) > 0


def test_torch_compile_with_breaks_and_transforms(forced):
    class Broken(nn.Linear):
        def forward(self, x):
            x = nn.Linear.forward(self, x).sin()
            torch._dynamo.graph_break()
            return torch.func.grad(lambda v: v.cos().sum())(x.detach()) * x

    def run(flush):
        torch._dynamo.reset()
        model = nn.Sequential(Broken(4, 4), nn.Tanh(), Broken(4, 4))
        loss = torch.compile(model, backend="aot_eager")(torch.randn(3, 4)).sum()
        return gradients(model, loss, flush)

    assert forced.check(run) > 0


@pytest.mark.filterwarnings("ignore")
def test_tracing_and_scripting(forced):
    def run(flush):
        model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)), torch.randn(3, 4)
        forms = [torch.fx.symbolic_trace(model)]
        if hasattr(torch.jit, "trace"):
            forms += [torch.jit.trace(model, x), torch.jit.script(model)]
            assert "aten::detach" not in str(forms[1].inlined_graph)
        return gradients(model, sum(form(x).sum() for form in forms), flush)

    for _ in range(3):  # TorchScript changes its kernels once it has profiled them
        run(lambda: None)
    assert forced.check(run) > 0


def test_other_threads_are_covered(forced):
    def run(flush):
        models = [
            nn.Sequential(*(m for _ in range(6) for m in (nn.Linear(9, 9), nn.Tanh())))
            for _ in range(4)
        ]

        def train(model):
            for _ in range(20):
                model(torch.ones(5, 9)).sum().backward()

        threads = [threading.Thread(target=train, args=(model,)) for model in models]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return [[weight.grad for weight in model.parameters()] for model in models]

    assert forced.check(run) > 0


def test_an_error_in_forward_leaves_no_hooks(forced):
    with forced.modules_only():
        with pytest.raises(RuntimeError, match="shapes"):
            mlp()(torch.randn(8, 3))
        assert not forced.offload._has_other_hooks()
