"""The host pager against plain runs and tuned jemalloc, side by side. Fails on a missed target."""

import argparse
import ctypes.util
import statistics
import subprocess
from dataclasses import dataclass, field

from measure import (
    GIB,
    OVERSPILL,
    Run,
    Setup,
    example,
    measure,
    median_ratio,
    print_table,
    under_overspill,
)

# PyTorch's recommended settings, with huge pages and nothing ever returned to the kernel.
JEMALLOC_TUNING = (
    "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always,"
    "dirty_decay_ms:-1,muzzy_decay_ms:-1"
)


@dataclass(frozen=True)
class Row:
    setup: Setup
    ram: int = 0
    most_time: dict[str, float] = field(default_factory=dict)  # as a ratio, by baseline
    may_write: bool = True
    runs: list[Run] = field(default_factory=list)


def available_backends() -> list[str]:
    probe = [OVERSPILL, "run", "--quiet", "/bin/true"]
    if subprocess.run(probe, env={"OVERSPILL_FAULTS": "userfaultfd"}).returncode == 0:
        return ["signal", "userfaultfd"]
    return ["signal"]


def paged(gib: int, may_write: bool = True, **most_time: float) -> list[Row]:
    return [
        Row(
            under_overspill(f"{gib}G {backend}", "--ram", f"{gib}G", OVERSPILL_FAULTS=backend),
            gib * GIB,
            most_time,
            may_write,
        )
        for backend in available_backends()
    ]


def jemalloc() -> Row:
    library = ctypes.util.find_library("jemalloc")
    if not library:
        raise SystemExit("jemalloc is not installed; run 'make setup'")
    return Row(Setup("jemalloc", (), {"LD_PRELOAD": library, "MALLOC_CONF": JEMALLOC_TUNING}))


def misses(row: Row, runs_of: dict[str, list[Run]]) -> list[str]:
    found = [
        f"over {most}x {baseline}"
        for baseline, most in row.most_time.items()
        if median_ratio(row.runs, runs_of[baseline]) > most
    ]
    if any(run.digest != runs_of["plain"][0].digest for run in row.runs):
        found.append("WRONG DIGEST")
    if row.ram and any(run.peak > row.ram for run in row.runs):
        found.append("over budget")
    if not row.may_write and any(run.written for run in row.runs):
        found.append("wrote")
    return found


def compare(title: str, command: list[str], rows: list[Row], rounds: int) -> bool:
    print(f"\n{title}", flush=True)
    for number in range(rounds):
        for row in rows[:: -1 if number % 2 else 1]:
            row.runs.append(measure(row.setup, command))
            print(f"  {row.setup.name}: {row.runs[-1].seconds:.1f} s", flush=True)

    runs_of = {row.setup.name: row.runs for row in rows}
    baselines = [row.setup.name for row in rows if not row.ram]
    ratios = [f"x {name}" for name in baselines]
    table = [["", "peak RSS", "time", *ratios, "written", "waited", "digest", "targets"]]
    for row in rows:
        table.append(
            [
                row.setup.name,
                f"{max(run.peak for run in row.runs) / GIB:.3f} GiB",
                f"{statistics.median(run.seconds for run in row.runs):.1f} s",
                *(f"{median_ratio(row.runs, runs_of[name]):.2f}" for name in baselines),
                f"{statistics.median(run.written for run in row.runs) / GIB:.1f} GiB",
                f"{statistics.median(run.waited for run in row.runs):.1f} s",
                row.runs[0].digest,
                ", ".join(misses(row, runs_of)) or ("met" if row.ram else ""),
            ]
        )
    print_table(table)
    return not any(misses(row, runs_of) for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", choices=["train", "validate"])
    args = parser.parse_args()

    met = True
    if args.only != "validate":
        rows = [Row(Setup("plain")), jemalloc(), *paged(1, plain=1.0, jemalloc=1.25)]
        rows += paged(12, may_write=False, plain=1.0)
        title = "Mask R-CNN R50-FPN, batch 2, 800x1333, 3 steps"
        met &= compare(title, example("train_mask_rcnn.py"), rows, args.rounds)
    if args.only != "train":
        rows = [Row(Setup("plain")), *paged(1, plain=1.3)]
        title = "Validation: 194-class logits resized to 1500x2000, softmax, argmax"
        met &= compare(title, example("validate_segmenter.py"), rows, 2 * args.rounds)
    if not met:
        raise SystemExit("\nsome targets were missed")


if __name__ == "__main__":
    main()
