"""io_uring costs a job its paging only while it is really used, and never its data."""

import pytest
from harness import MIB


@pytest.mark.parametrize("name", ["only_probed_for", "used_for_events"])
def test_it_costs_nothing(each_backend, name):
    result = each_backend.case("rings", name).succeeded()
    assert "not paging" not in result.stderr
    assert result.peak_rss <= 64 * MIB


@pytest.mark.parametrize(
    "name",
    [
        "reads_into_spilled_memory",
        "liburing_reads_into_spilled_memory",
        "an_unseen_ring_pins_a_buffer",
        "the_same_with_no_descriptor_to_spare",
    ],
)
def test_a_job_that_needs_it_works(each_backend, name):
    assert "it uses asynchronous I/O" in each_backend.case("rings", name).succeeded().stderr


def test_paging_goes_on_afterwards(each_backend):
    result = each_backend.case("rings", "paging_goes_on_afterwards").succeeded()
    assert result.peak_rss <= 64 * MIB
