"""Validate a small 194-class segmenter the way mmsegmentation does, and print a digest.

The logits are resized to the full image before the softmax, so each takes 2.2 GiB.
"""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
import skimage
import torch
from PIL import Image
from torch import nn


def image_size(text: str) -> tuple[int, int]:
    height, width = text.split("x")
    return int(height), int(width)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=194)
    parser.add_argument("--sizes", type=image_size, nargs="+", default=[(1500, 2000)])
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(64, 128, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(128, args.classes, 1),
    )
    model.to(args.device).eval()
    photo = Image.open(Path(skimage.__file__).parent / "data" / "coffee.png").convert("RGB")

    hasher = hashlib.sha256()
    for height, width in args.sizes:
        start = time.perf_counter()
        pixels = torch.from_numpy(np.array(photo.resize((width, height)))).permute(2, 0, 1) / 255
        with torch.no_grad():
            logits = model(pixels[None].contiguous().to(args.device))
            logits = nn.functional.interpolate(logits, size=(height, width), mode="bilinear")
            scores = logits.softmax(dim=1)
            classes = scores.argmax(dim=1, keepdim=True)
            confidence = scores.gather(1, classes)
            del logits, scores
        hasher.update(confidence.cpu().numpy().data)
        hasher.update(classes.cpu().numpy().data)
        print(f"image {height}x{width} {time.perf_counter() - start:.1f} s", flush=True)
    print("digest", hasher.hexdigest()[:16])


if __name__ == "__main__":
    main()
