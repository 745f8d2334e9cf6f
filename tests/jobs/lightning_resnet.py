"""A ResNet under Lightning, with a data loader's worker.

lightning_resnet.py [WIDTH [DEVICES]]
"""

import sys

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def normalized(inputs, outputs, kernel, stride):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        first = normalized(inputs, outputs, 3, stride)
        self.path = nn.Sequential(first, nn.ReLU(inplace=True), normalized(outputs, outputs, 3, 1))
        self.shortcut = normalized(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.path(x) + self.shortcut(x)).relu_()


class ResNet(lightning.LightningModule):
    def __init__(self, width):
        super().__init__()
        widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
        self.layers = nn.Sequential(
            normalized(3, width, 7, 2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, 1),
            *map(Block, widths, widths[1:]),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(widths[-1], 10),
        )

    def training_step(self, batch, _index):
        images, labels = batch
        loss = nn.functional.cross_entropy(self.layers(images), labels)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)


if __name__ == "__main__":
    width, devices = [*map(int, sys.argv[1:]), *[64, 1][len(sys.argv) - 1 :]]
    lightning.seed_everything(0)
    data = TensorDataset(torch.randn(64, 3, 2 * width, 2 * width), torch.randint(10, (64,)))
    trainer = lightning.Trainer(
        accelerator="cpu", devices=devices, max_epochs=50, logger=False, enable_checkpointing=False
    )
    trainer.fit(ResNet(width), DataLoader(data, batch_size=8, num_workers=1))
