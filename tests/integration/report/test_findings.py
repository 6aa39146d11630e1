"""Each way to run out of memory gets its finding, and its mended twin gets none."""

import re
import sys

import pytest
from harness import MIB
from recording import JOBS, record, record_job, report

# The finding, its size in MiB by arithmetic, words in the line that it blames, and in its advice.
PATTERNS = {
    "validation_with_gradients": ("validation-gradients", 300, "losses.append", "no_grad"),
    "losses_kept": ("growth", 100, "tanh", ".item()"),
    "crowded_image": ("outlier-allocation", 191, "boxes[:, None", "boxes in chunks"),
    "full_size_validation": ("validation-peak", 360, "interpolate", "argmax"),
    "data_set_in_workers": ("worker-copies", 680, None, "numpy array"),
    "checkpoint_kept": ("checkpoint-kept", 76, "torch.load", "`del`"),
    "optimizer_state": ("optimizer-state", 192, "optimizer.step", "Adafactor"),
    "logits_gathered": ("growth", 190, "torch.cat", "argmax"),
    "quadratic_attention": ("outlier-allocation", 256, "scores", "scaled_dot_product_attention"),
    "batch_too_large": ("activations", 760, "model(part)", "overspill fit"),
    "prefetched_batches": ("shared-memory", 130, None, "prefetch_factor"),
}


def findings_of(overspill, pattern, state):
    result = record_job(overspill, "patterns.py", pattern, state)
    return report(overspill)["findings"], result.stderr


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_broken_job_gets_its_finding(overspill, pattern):
    name, mib, source, advice = PATTERNS[pattern]
    (top, *_), summary = findings_of(overspill, pattern, "broken")
    assert top["id"] == name
    assert top["bytes"] / MIB == pytest.approx(mib, rel=0.25)
    assert not source or source in top["origin"]["source"]
    assert advice in top["change"]
    assert f"top finding: {top['title']}" in summary

    screen = overspill.call("report", "job.rec").succeeded().stdout.splitlines()
    assert len(screen) <= 30 and max(map(len, screen)) <= 100
    assert top["evidence"] in " ".join(" ".join(screen).split())


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_mended_job_gets_none(overspill, pattern):
    findings, summary = findings_of(overspill, pattern, "mended")
    assert findings == []
    assert "finding" not in summary


def test_growth_is_named_without_a_record_and_foretold_with_one(overspill):
    job = [sys.executable, JOBS / "patterns.py", "losses_kept", "broken"]
    result = overspill.call("run", *job).succeeded()
    assert "top finding: RAM grows by 512 KiB a step, at " in result.stderr

    record_job(overspill, "patterns.py", "losses_kept", "broken", flags=("--ram", "2G"))
    found = report(overspill)
    steps = int(
        re.search(r"2.00 GiB of RAM in (\d+) more steps", found["findings"][0]["evidence"])[1]
    )
    room = 2048 * MIB - found["memories"][0]["peak_bytes"]
    assert steps == pytest.approx(room / (MIB / 2), rel=0.02)


@pytest.mark.parametrize(
    ("pattern", "name"), [("one_long_batch", "outlier-step"), ("strings_kept", "growth")]
)
def test_what_no_single_block_shows(overspill, pattern, name):
    findings, _ = findings_of(overspill, pattern, "broken")
    assert [finding["id"] for finding in findings][:1] == [name]


@pytest.mark.parametrize(("blocks", "names"), [(1, ["outlier-allocation"]), (8, [])])
def test_a_native_outlier_must_dominate_the_peak(overspill, blocks, names):
    """Without source lines, all of these come from the function by which Python allocates."""
    job = (
        "import time\n"
        "for _ in range(12): bytearray(b'x') * 100_000; bytes(200_000); time.sleep(0.03)\n"
        f"large = [bytearray(b'x') * (64 << 20) for _ in range({blocks})]; time.sleep(0.3)\n"
    )
    record(overspill, sys.executable, "-c", job).succeeded()
    found = [finding["id"] for finding in report(overspill)["findings"]]
    assert [name for name in found if name.startswith("outlier")] == names
