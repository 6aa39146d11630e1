"""Real libraries give the same results with most of their memory spilled."""

import json
import subprocess
import sys

import pytest
from harness import MIB, ROOT
from PIL import Image

SAVE_AND_LOAD = """
import faulthandler, h5py, numpy, torch
faulthandler.enable()
def make(i):
    return numpy.arange(i, i + 20_000_000, dtype=numpy.int64)
arrays = [make(i) for i in range(4)]
numpy.save("a.npy", arrays[0])
torch.save(torch.from_numpy(arrays[1]), "b.pt")
with h5py.File("c.h5", "w") as file:
    file["c"] = arrays[2]
with open("d.bin", "wb") as file:
    file.write(arrays[3])
arrays = [
    numpy.load("a.npy"),
    torch.load("b.pt").numpy(),
    h5py.File("c.h5")["c"][:],
    numpy.fromfile("d.bin", numpy.int64),
]
print([numpy.array_equal(array, make(i)) for i, array in enumerate(arrays)])
"""

SMALL_MASK_RCNN = ["train_mask_rcnn.py", "--steps=2", "--batch=1", "--height=192", "--width=256"]
SMALL_VALIDATION = ["validate_segmenter.py", "--sizes", "600x900", "500x1000"]


def example(name, *arguments):
    return [sys.executable, ROOT / "examples" / name, *arguments]


def digest(output):
    return output.split("digest ")[1].strip()


@pytest.fixture(
    scope="module",
    params=[SMALL_MASK_RCNN, pytest.param(SMALL_VALIDATION, marks=pytest.mark.slow)],
    ids=lambda job: job[0],
)
def plain(request):
    command = example(*request.param)
    return command, digest(subprocess.check_output(command, text=True))


def test_saving_and_loading(each_backend):
    result = each_backend.run(sys.executable, "-c", SAVE_AND_LOAD, ram="768M", disk="3G")
    assert result.succeeded().stdout == "[True, True, True, True]\n"
    assert result.size("read") > 300 * MIB


def test_same_bits(each_backend, plain):
    command, expected = plain
    # Room for all of PyTorch's code, which stays resident while this process has it loaded too.
    result = each_backend.run(*command, ram="900M", disk="4G", timeout=300).succeeded()
    assert digest(result.stdout) == expected
    assert result.size("read") > 100 * MIB
    assert result.peak_rss <= 900 * MIB


@pytest.mark.slow
def test_the_example_reads_a_coco_folder(tmp_path):
    (tmp_path / "annotations").mkdir()
    (tmp_path / "train2017").mkdir()
    Image.effect_mandelbrot((80, 60), (-2, -1, 1, 1), 20).save(tmp_path / "train2017" / "a.jpg")
    outline = {"image_id": 5, "category_id": 700, "segmentation": [[10, 10, 70, 15, 40, 50]]}
    crowd = {"image_id": 5, "category_id": 700, "segmentation": {"counts": [], "size": [60, 80]}}
    coco = {
        "images": [{"id": 5, "file_name": "a.jpg"}, {"id": 6, "file_name": "unlabelled.jpg"}],
        "annotations": [outline, crowd],
        "categories": [{"id": 700}],
    }
    index = tmp_path / "annotations" / "instances_train2017.json"
    index.write_text(json.dumps(coco), encoding="utf-8-sig")
    command = example(*SMALL_MASK_RCNN, "--steps=1", "--coco", tmp_path)
    assert subprocess.check_output(command, text=True).startswith("step 1 loss")
