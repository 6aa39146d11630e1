"""The host pager against plain runs and tuned jemalloc, side by side. Fails on a missed target."""

import argparse

import data_jobs
from compare import Comparison, Row, jemalloc, plain
from measure import GIB, available_backends, example, under_overspill


def paged(gib: int, may_write: bool = True, **most_time: float) -> list[Row]:
    return [
        Row(
            under_overspill(f"{gib}G {backend}", "--ram", f"{gib}G", OVERSPILL_FAULTS=backend),
            gib * GIB,
            most_time,
            may_write=may_write,
        )
        for backend in available_backends()
    ]


def comparison_of(name: str) -> Comparison:
    if name == "train":
        rows = [plain(), jemalloc(), *paged(1, plain=1.0, jemalloc=1.25)]
        rows += paged(12, may_write=False, plain=1.0)
        title = "Mask R-CNN R50-FPN, batch 2, 800x1333, 3 steps"
        return Comparison(title, example("train_mask_rcnn.py"), rows)
    if name == "validate":
        title = "Validation: 194-class logits resized to 1500x2000, softmax, argmax"
        return Comparison(title, example("validate_segmenter.py"), [plain(), *paged(1, plain=1.3)])
    return data_jobs.comparison_of(name)


def main() -> None:
    names = ["train", "validate", *data_jobs.NAMES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="twice as many for validate")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()

    met = True
    for name in args.only:
        comparison = comparison_of(name)
        comparison.run(2 * args.rounds if name == "validate" else args.rounds)
        comparison.print_table()
        met &= comparison.met
    if not met:
        raise SystemExit("\nsome targets were missed")


if __name__ == "__main__":
    main()
