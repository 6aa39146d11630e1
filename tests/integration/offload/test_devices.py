"""What the adapter asks of PyTorch's CUDA side, with stand-ins where that needs a GPU."""

import pytest
import torch


def refuse(*_, **__):
    raise RuntimeError("not supported")


def test_an_allocator_without_figures_is_left_alone(forced, monkeypatch, capsys):
    from overspill import _devices

    monkeypatch.setattr(torch.cuda, "memory_stats_as_nested_dict", refuse)
    monkeypatch.setattr(forced.offload, "find_device", _devices.gpu_or_none)
    assert forced.offload._open_offloader(torch.device("cuda", 0)) is None
    assert "allocator does not say" in capsys.readouterr().err


@pytest.mark.parametrize(("stream", "expected"), [(0, []), (7, [7])])
def test_the_allocator_hears_of_a_use_on_another_stream(forced, monkeypatch, stream, expected):
    lent = []
    with forced():
        y = (torch.ones(9, requires_grad=True) * 2).sin()
        forced.flush()
        (offloader,) = forced.offload.active_offloaders()
        monkeypatch.setattr(offloader.device, "current_stream", lambda: stream)
        monkeypatch.setattr(offloader.device, "lend", lambda _, to: lent.append(to))
        y.sum().backward()
    assert lent == expected
