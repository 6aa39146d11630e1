"""Weights and training state beyond the card stream through it, and kernels find them there."""

import pytest
from harness import ASYNCHRONOUS, EXPANDABLE, MIB

pytestmark = pytest.mark.slow

MOST_IN_HOST = 0.01


def check_exact(card, job, run):
    assert run.succeeded().digest == card.large(job).digest


def has_settled(step):
    costs = ("refusals", "flushes", "newly_pinned", "host_to_host")
    return step["host_share"] <= MOST_IN_HOST and not any(step[cost] for cost in costs)


# The job, its allocator, and the most MiB that a step may copy.
JOBS = [
    ("inference", "", 200),
    ("inference", EXPANDABLE, 200),
    ("inference", ASYNCHRONOUS, 200),
    ("narrow", "", 200),
    ("frozen", "", 320),
    ("state", "", 500),
    ("state", EXPANDABLE, 500),
    ("state", ASYNCHRONOUS, 500),
]


@pytest.mark.parametrize(("name", "allocator", "copied"), JOBS)
def test_a_job_finishes_exactly_and_settles(card, name, allocator, copied):
    job = f"jobs.py {name} --steps 8"
    run = card.run(job, allocator=allocator)
    check_exact(card, job, run)
    assert max(step["peak"] for step in card.large(job).steps) > 256 * MIB
    for step in run.steps[-2:]:
        assert has_settled(step) and step["copied"] <= copied * MIB, run.stdout
    assert [line for line in run.stderr.splitlines() if not line.startswith("overspill:")] == []


@pytest.mark.parametrize("name", ["generate", "pipeline", "lora", "checkpointed", "trainer", "vit"])
def test_hugging_faces_models_on_half_of_their_need(card, name):
    job = f"models.py {name} --small --steps 7"
    need = max(step["peak"] for step in card.large(job).steps) // MIB
    run = card.run(job, mib=need // 4 * 2)
    check_exact(card, job, run)
    assert run.steps[-1]["host_share"] <= MOST_IN_HOST, run.stdout


def test_weights_make_way_while_they_are_loaded(card):
    first = card.run("jobs.py inference --steps 1").succeeded().steps[0]
    assert first["host_share"] <= MOST_IN_HOST


def test_weights_that_transformers_loads_straight_onto_the_card(card):
    job = "models.py pretrained --small --steps 5"
    run = card.run(job, mib=1240)
    check_exact(card, job, run)
    assert run.steps[-1]["copied"] > 64 * MIB and not run.steps[-1]["host_share"]


def by_phase(card, name):
    job = f"phases.py {name}"
    run = card.run(job)
    check_exact(card, job, run)
    return run.steps


def test_idle_state_leaves_for_validation_and_returns(card):
    calls = by_phase(card, "validation")
    validated, trained, validated_again = calls[13], calls[21], calls[27]
    for call in (validated, validated_again):
        assert call["phase"] == "validation" and call["pinned"] > 64 * MIB
        assert not call["host_share"] and call["copied"] < MIB
    assert trained["phase"] == "training"
    assert not trained["host_share"] and trained["copied"] < MIB and not trained["pinned"]


def test_everything_returns_when_the_pressure_ends(card):
    calls = by_phase(card, "pressure_ends")
    crowded, alone = calls[4], calls[-1]
    assert crowded["copied"] > 64 * MIB and not crowded["host_share"]
    assert alone["copied"] < MIB and not alone["host_share"] and not alone["pinned"]


def test_small_weights_that_have_overflowed_come_to_the_card(card):
    first, *_, last = by_phase(card, "small_weights_last")
    assert first["host_share"] > 0.05 and not last["host_share"]


def test_a_job_that_fits_has_no_hooks_and_no_copies(card):
    _loading, *calls = by_phase(card, "fits")
    assert all(call["copied"] < MIB and not call["pinned"] for call in calls)


@pytest.mark.parametrize("name", ["inference", "frozen", "state"])
def test_enable_without_the_launcher(card, name):
    job = f"jobs.py {name} --steps 8"
    run = card.plain(f"{job} --enable 100%")
    check_exact(card, job, run)
    assert "overspill: streaming" in run.stderr


def test_it_says_what_streams_and_when_the_link_is_the_bound(card):
    run = card.run("jobs.py inference --steps 8", SIM_CARD="rtx4090").succeeded()
    copied = run.steps[-1]["copied"]
    assert run.size("streaming") == pytest.approx(copied, rel=0.1)
    assert run.size("each step or call copies") == pytest.approx(copied, rel=0.1)
    assert "bound by the link" in run.stderr and "one token at a time" in run.stderr


def test_copies_are_made_ahead_and_behind_the_compute(card):
    job = "jobs.py busy --steps 8"
    run = card.run(job, SIM_CARD="rtx4090").succeeded()
    last, resident = run.steps[-1], card.plain(job, 8192, SIM_CARD="rtx4090").steps[-1]
    assert last["modelled_seconds"] - resident["modelled_seconds"] < last["copying_seconds"] / 2
    assert "overspill: streaming" in run.stderr and "bound by the link" not in run.stderr


def test_homes_that_ram_cannot_hold_get_a_clear_error(card):
    run = card.run("jobs.py huge", "--ram", "768M", "--overflow", "768M")
    assert run.ran_out()
    assert "cannot go on to the disk" in run.stderr and "768 MiB of RAM are full" in run.stderr


def test_an_older_pytorch_moves_state_one_way_and_says_so_once(card):
    job = "jobs.py state --steps 8"
    run = card.run(f"older.py {job}")
    check_exact(card, job, run)
    assert run.stderr.count("cannot stream") == 1 and "older than 2.13" in run.stderr
    assert "activations are not enough" in run.stderr and run.steps[-1]["copied"] < MIB
    assert run.steps[-1]["host_share"] <= 0.55
