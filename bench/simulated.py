"""Real PyTorch jobs on a simulated card. Bytes and calls are counted; times are modelled."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, print_table

MIB = 1 << 20
TESTS = ROOT / "tests/integration/gpu_pytorch"
UNLIMITED_MIB = 65536
LONGEST_RUN_SECONDS = 1800
STEPS, SETTLED_STEPS = 7, 2
MOST_HOOK_SECONDS = 50e-6

JOBS = {
    name: [str(TESTS / "jobs.py"), name, f"--steps={STEPS}"]
    for name in ("mlp", "transformer", "resnet", "compiled_blocks", "frozen", "state", "inference")
}
MASK_RCNN = [str(TESTS / "example.py"), str(ROOT / "examples" / "train_mask_rcnn.py")]
ONLY_BY_NAME = {"mask_rcnn": [*MASK_RCNN, "--device=cuda", "--steps=6"]}

HEADINGS = ["", "card", "in host", "copied", "flushes", "newly pinned", "modelled", "x unlimited"]


@dataclass
class Outcome:
    steps: list[dict[str, float]]
    digest: str | None  # None if it ran out of memory

    def settled(self, figure: str) -> float:
        return sum(step[figure] for step in self.steps[-SETTLED_STEPS:]) / SETTLED_STEPS


@dataclass
class Bench:
    build: Path
    simulator: Path
    folder: str  # the simulated card's memory is a file in here

    def output(self, mib: int, *command: str, **variables: str) -> str | None:
        done = subprocess.run(
            [self.simulator / "run", str(mib), *command],
            env={**os.environ, **variables},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=LONGEST_RUN_SECONDS,
        )
        if done.returncode and "OutOfMemoryError" not in done.stderr:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
        return None if done.returncode else done.stdout

    def under(self, *flags: str) -> list[str]:
        return [str(self.build / "bin" / "overspill"), "run", "--disk=8G", *flags, "--"]

    def run(self, card: str, mib: int, command: list[str]) -> Outcome:
        output = self.output(mib, *command, SIM_CARD=card) or ""
        steps = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        return Outcome(steps, next(iter(re.findall(r"^digest (\w+)", output, re.MULTILINE)), None))

    def compare(self, card: str, name: str, percents: list[int]) -> list[list[str]]:
        job = ["python", *{**JOBS, **ONLY_BY_NAME}[name]]
        # The adapter is found through PYTHONPATH, so without its folder there is overflow alone.
        no_adapter = ["env", f"PYTHONPATH={self.simulator / 'site'}"]
        ways = {
            "Overspill": [*self.under(), *job],
            "overflow alone": [*self.under(), *no_adapter, *job],
            "save_on_cpu": [*job, "--save-on-cpu"],
        }
        unlimited = self.run(card, UNLIMITED_MIB, job)
        need = int(max(step["peak"] for step in unlimited.steps)) // MIB
        rows = [row(f"{name}: needs {need} MiB", "unlimited", unlimited, unlimited)]
        for percent in percents:
            mib = need * percent // 200 * 2
            for way, command in ways.items():
                outcome = self.run(card, mib, command)
                if outcome.digest not in (None, unlimited.digest) and way != "save_on_cpu":
                    raise SystemExit(f"{name} gave other bits with {way} on {mib} MiB")
                rows.append(row(f"  {way}", f"{percent}%", outcome, unlimited))
        return rows

    def hook_costs(self) -> bool:
        def seconds(*how: str, prefix: tuple[str, ...] = ()) -> float:
            output = self.output(2048, *prefix, "python", str(TESTS / "hook_cost.py"), *how)
            return float(json.loads(output or "")["seconds"])

        package = f"PYTHONPATH={self.simulator / 'site'}:{self.build}/lib/overspill/python"
        plain = seconds()
        staying = {
            "overspill run": seconds("overflow", prefix=tuple(self.under())) - plain,
            "enable()": seconds("enable", prefix=("env", package)) - plain,
        }
        moving = seconds(prefix=tuple(self.under("--gpu=32M", "--overflow=0"))) - seconds("copies")
        print(
            f"Measured CPU time for each saved tensor, above plain PyTorch's {plain * 1e6:.0f} us:"
        )
        for way, cost in staying.items():
            print(f"  {cost * 1e6:4.0f} us if it stays, under {way} (at most 50)")
        print(f"  {moving * 1e6:4.0f} us if it leaves and returns, without the simulator's copying")
        return max(staying.values()) <= MOST_HOOK_SECONDS


def row(label: str, card: str, outcome: Outcome, unlimited: Outcome) -> list[str]:
    if outcome.digest is None:
        return [label, card, "out of memory", *[""] * (len(HEADINGS) - 3)]
    seconds = outcome.settled("modelled_seconds")
    return [
        label,
        card,
        f"{outcome.settled('host_share'):.1%}",
        f"{outcome.settled('copied') / MIB:.0f} MiB",
        f"{outcome.settled('flushes'):g}",
        f"{outcome.settled('newly_pinned') / MIB:.0f} MiB",
        f"{seconds * 1e3:.1f} ms",
        f"{seconds / unlimited.settled('modelled_seconds'):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join([*JOBS, *ONLY_BY_NAME, "hooks"]))
    parser.add_argument("--cards", nargs="+", default=["rtx4090", "h100"])
    parser.add_argument("--percents", nargs="+", type=int, default=[85, 50], help="of a job's need")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--simulator", type=Path, default=ROOT / "build" / "simulator")
    args = parser.parse_args()
    chosen = args.jobs or [*JOBS, "hooks"]
    if unknown := set(chosen) - {*JOBS, *ONLY_BY_NAME, "hooks"}:
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    names = [name for name in chosen if name != "hooks"]
    with tempfile.TemporaryDirectory(dir=args.build) as folder, ThreadPoolExecutor(2) as pool:
        bench = Bench(args.build.resolve(), args.simulator.resolve(), folder)
        for card in args.cards if names else ():
            tables = pool.map(
                bench.compare, [card] * len(names), names, [args.percents] * len(names)
            )
            rows = [line for table in tables for line in table]
            print(f"A settled step on a simulated {card}. Times are modelled, and not measured.")
            print_table([HEADINGS, *rows])
        if "hooks" in chosen and not bench.hook_costs():
            raise SystemExit("the hooks cost too much")


if __name__ == "__main__":
    main()
