"""Data preparation, whose memory comes from the allocators inside Arrow and polars.

tables.py make|pandas|polars|datasets
"""

import hashlib
import sys
from pathlib import Path

TABLE = Path("data/table.parquet")
ROWS, ROWS_IN_A_GROUP = 6_000_000, 250_000


def make() -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    if TABLE.exists():
        return
    random = np.random.default_rng(0)
    words = pa.array([f"word{n * 7919 % 100_003}" for n in range(50_000)])

    def text(count: int) -> pa.Array:
        parts = [words.take(random.integers(len(words), size=ROWS)) for _ in range(count)]
        return pc.binary_join_element_wise(*parts, " ")

    columns = {"id": np.arange(ROWS), "label": random.integers(1000, size=ROWS)}
    columns |= {f"x{n}": random.normal(size=ROWS) for n in range(6)}
    draft = TABLE.with_suffix(".part")
    draft.parent.mkdir(exist_ok=True)
    table = pa.table({**columns, "title": text(2), "body": text(6)})
    pq.write_table(table, draft, row_group_size=ROWS_IN_A_GROUP)
    draft.rename(TABLE)


def with_pandas() -> object:
    import pandas as pd

    frame = pd.read_parquet(TABLE)
    lengths = frame["body"].str.len() + frame["title"].str.len()
    return lengths.groupby(frame["label"]).sum().tolist(), frame["x3"].sum()


def with_polars() -> object:
    import polars as pl

    frame = pl.read_parquet(TABLE).with_columns(
        length=pl.col("body").str.len_chars(), product=pl.col("x0") * pl.col("x1")
    )
    wanted = frame.filter(pl.col("x2") > 0).group_by("label")
    summary = wanted.agg(pl.col("length").sum(), pl.col("product").max())
    return summary.sort("label").rows()


def with_datasets() -> object:
    import datasets
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    datasets.disable_progress_bars()
    # Without a fingerprint, it would pickle all of the table to make one.
    rows = datasets.Dataset(pq.read_table(TABLE), fingerprint="table")
    mapped = rows.map(
        lambda titles: {"shouted": [title.upper() for title in titles]},
        input_columns="title",
        batched=True,
    )
    return pc.sum(pc.binary_length(mapped.data["shouted"])).as_py(), mapped[ROWS // 2]


if __name__ == "__main__":
    jobs = {"make": make, "pandas": with_pandas, "polars": with_polars, "datasets": with_datasets}
    print("digest", hashlib.sha256(repr(jobs[sys.argv[1]]()).encode()).hexdigest()[:16])
