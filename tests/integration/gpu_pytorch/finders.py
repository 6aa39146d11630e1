"""Batch-size finders. Each is given a step that takes a batch size, and returns its choice."""

import torch
from torch import nn


def with_accelerate(step):
    from accelerate import find_executable_batch_size

    assert find_executable_batch_size(lambda batch_size: step(20 * batch_size), 2)() == 20
    torch.cuda.empty_cache()
    return find_executable_batch_size(starting_batch_size=64)(step)()


def with_lightning(step):
    import lightning
    from lightning.pytorch.tuner import Tuner

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.batch_size = nn.Linear(1, 1), 2

        def training_step(self, batch):
            step(len(batch))
            return self.layer(batch).sum()

        def train_dataloader(self):
            return torch.utils.data.DataLoader(torch.ones(1000, 1), self.batch_size)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(
        accelerator="cuda", logger=False, enable_progress_bar=False, max_epochs=1
    )
    return Tuner(trainer).scale_batch_size(Model(), max_trials=6)


def with_ultralytics(step):
    from ultralytics.utils.autobatch import autobatch

    model = nn.Linear(1, 1).cuda()
    model.step = step
    return autobatch(model)
