"""Draws a job's time against its memory budget as an SVG picture."""

from __future__ import annotations

from pathlib import Path

from compare import Comparison
from matplotlib import rc_context
from matplotlib.figure import Figure
from measure import GIB

LABELS = {"plain": "plain", "jemalloc": "tuned jemalloc"}
COLOURS = {"overspill": "#0b62d6", "plain": "#59636e", "jemalloc": "#b8560f"}

Point = tuple[float, float]  # GiB, and the time against plain


def draw(title: str, paged: list[Point], baselines: dict[str, Point], path: Path) -> None:
    """Each baseline is a level line, with a dot at its peak memory."""
    figure = Figure(figsize=(7.6, 4.2), layout="constrained")
    axes = figure.subplots()
    budgets, times = zip(*sorted(paged))
    axes.plot(budgets, times, "o-", color=COLOURS["overspill"], label="overspill run --ram")
    for point in paged:
        axes.annotate(f"{point[1]:.2f}", point, xytext=(3, 7), textcoords="offset points")
    for name, (gib, time) in baselines.items():
        axes.axhline(time, color=COLOURS[name], linestyle="--", linewidth=1)
        axes.plot(gib, time, "o", color=COLOURS[name], label=f"{LABELS[name]}, {gib:.1f} GiB")
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(budgets, [f"{gib:.3g}" for gib in budgets])
    axes.set_ylim(0, 1.15 * max(1, *times))
    axes.set(title=title, xlabel="Memory in GiB (logarithmic)", ylabel="Time against a plain run")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "curve"}):
        figure.savefig(path, format="svg", metadata={"Date": None})


def write(comparison: Comparison, title: str, path: Path) -> None:
    """Leaves out the budgets that the job failed in or did not keep to."""
    rows = [row for row in comparison.rows if row.setup.name.startswith("overspill")]
    kept = [row for row in rows if row.runs and not row.failed and row.peak <= row.ram]
    plain = comparison.baselines.get("plain")
    if not plain or not kept:
        raise SystemExit("no curve: it needs a plain run and a budget that worked")
    if any(map(comparison.differs, kept)):
        raise SystemExit("no curve: the digests differ")
    paged = [(row.ram / GIB, row.time_against(plain)) for row in kept]
    baselines = {
        name: (row.peak / GIB, row.time_against(plain))
        for name, row in comparison.baselines.items()
    }
    draw(title, paged, baselines, path)
    print(f"drew {len(paged)} budgets in {path}")
