"""loader.py METHOD MEBIBYTES: DataLoader workers shuffle through a data set in memory."""

import hashlib
import sys

import numpy
import torch
from torch.utils.data import DataLoader, TensorDataset

SAMPLE = 3 * 128 * 128

if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    count = (int(sys.argv[2]) << 20) // (4 * SAMPLE)
    images = torch.from_numpy(numpy.random.default_rng(0).random((count, SAMPLE), numpy.float32))
    loader = DataLoader(
        TensorDataset(images), 8, shuffle=True, num_workers=2, multiprocessing_context=sys.argv[1]
    )
    digest = hashlib.sha1()
    for _ in range(3):
        for (batch,) in loader:
            digest.update(batch.numpy())
    print("digest", digest.hexdigest())
