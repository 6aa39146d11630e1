"""Four loader workers, each two batches of 16 MiB ahead: 128 MiB of shared memory in flight."""

import hashlib

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 3200

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(4, 256, 256, generator=torch.Generator().manual_seed(index))


digest = hashlib.sha256()
for batch in torch.utils.data.DataLoader(Images(), batch_size=16, num_workers=4):
    digest.update(batch.numpy())
print("digest", digest.hexdigest()[:16])
