"""The offloader's sources, each time with one wait taken out."""

import re

import pytest
from harness import ROOT

WAIT = re.compile(r"(?:\b\w+->)*ops->(?:wait|stream_wait|event_done)\(|(?<!bool )\border_after\(")

# This one only lets a tensor be dropped sooner; the wait that follows it is the safeguard.
HINTS = ("oldest->done",)


def offload_waits():
    """A file's name, and its text with SKIPPED(...) in place of a wait."""
    for name in ("offloader.c", "staging.c", "slab_pool.c"):
        source = (ROOT / "src/runtime/offload" / name).read_text()
        for match in WAIT.finditer(source):
            statement = source[match.start() : source.index(";", match.start())]
            if not any(hint in statement for hint in HINTS):
                mutant = f"{source[: match.start()]}SKIPPED({source[match.end() :]}"
                line = source.count("\n", 0, match.start()) + 1
                yield pytest.param(name, mutant, id=f"{name}:{line}")
