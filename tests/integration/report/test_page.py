"""The report's page, in headless Chromium."""

import re

import pytest
from browser import chromium, has_chromium
from harness import ROOT
from recording import record, record_job

RECORDS = ROOT / "tests" / "records"
MARKUP = "</script><img src=x><!--{{script}}"

pytestmark = pytest.mark.skipif(not has_chromium(), reason="needs Chromium and chromedriver")


@pytest.fixture(scope="module")
def tab():
    with chromium() as tab:
        yield tab


@pytest.fixture
def show(overspill, tab):
    def show(path=RECORDS / "format-1.rec", **options):
        overspill.call("report", path, "--html", "page.html").succeeded()
        return tab.open(overspill.folder / "page.html", **options)

    yield show
    assert tab.errors() == []
    assert tab.requests() == [(overspill.folder / "page.html").as_uri()]


def seconds_in_view(page):
    return [float(end) for end in re.findall(r"([\d.]+) s", page.text("#range"))]


def test_it_has_the_peak_the_timeline_and_the_findings(show):
    page = show()
    assert page.texts("#figures .value")[0] == "1.88 GiB"
    assert {"In RAM", "On disk", "forward", "backward", "validation"} <= {
        *page.texts("#legend span")
    }
    assert "Budget 1.00 GiB" in page.text("#plot text")
    assert page.texts("#findings h3") == ["Validation needs 314 MiB more RAM than training"]
    assert "argmax" in page.texts("#findings .change code")
    assert page.texts("#by-module .name")[:2] == ["conv1", "bn1"]
    assert page.texts("#by-line .name")[0] == "train_resnet.py:34"


def test_the_timeline_zooms(show):
    page = show()
    box = page.box("#chart")
    middle = box["y"] + box["height"] / 2
    page.drag(box["x"] + box["width"] / 2, box["x"] + box["width"] * 3 / 4, middle)
    start, end = seconds_in_view(page)
    assert 13 < start < 16 and 21 < end < 24
    assert "In RAM" in page.text("#readout")

    page.press("+")
    closer = seconds_in_view(page)
    assert closer[1] - closer[0] == pytest.approx((end - start) / 2, abs=0.1)
    page.double_click_at(box["x"] + box["width"] / 2, middle)
    assert seconds_in_view(page) == []

    page.click("#findings .locate")
    start, end = seconds_in_view(page)
    assert start < 23.7 < end < start + 7


def test_the_peak_can_be_narrowed_to_a_kind_and_a_memory(show):
    page = show(RECORDS / "format-1-gpu.rec")
    assert {"On the GPU", "GPU overflow", "Reserved"} <= {*page.texts("#legend span")}
    page.click("#kinds button:has(.temporaries)")
    assert page.texts("#by-line .size") == ["32 MiB"]
    page.click("#memories button:last-child")
    assert page.text("#peak-when").startswith("669 MiB of RAM")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_colour_scheme_and_fits_a_phone(show, scheme):
    page = show(scheme=scheme, width=380)
    paper, ink = (
        sum(map(int, re.findall(r"\d+", page.each("body", f"getComputedStyle(e).{name}")[0])[:3]))
        for name in ("backgroundColor", "color")
    )
    assert (paper - ink if scheme == "light" else ink - paper) > 500
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_names_stay_text(overspill, show):
    record_job(overspill, "labelled.py", MARKUP)
    page = show("job.rec")
    assert MARKUP in page.text("h1") and MARKUP in page.evaluate("document.title")
    assert MARKUP in page.texts("#by-module .name")
    assert page.evaluate("[document.images.length, document.scripts.length]") == [0, 2]


def test_a_run_with_next_to_nothing_in_it(overspill, show):
    record(overspill, "false")
    assert "Exit status 1" in show("job.rec").text("#facts")
