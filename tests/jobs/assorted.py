"""Small steps of many kinds of model, in fp32 and under autocast, and awkward calls beside them."""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

sys.path.insert(0, str(Path(__file__).parent.parent / "parity"))
import training_steps


def shared_memory():
    x = torch.randn(300, 301)
    x * x, x[1:] - x[:-1], x @ x.T, x.unfold(1, 5, 2).sum(-1), x[:, :1].expand(-1, 400).exp()
    torch.add(x, x, out=x)
    x[::2, 1:].mul_(x[1::2, :-1])
    torch.cat([x, x[:7], x.new_zeros(0)])


def long_sums():
    x = torch.randn(3, 1_100_000, requires_grad=True)
    x.sum(), x.mean(1), x.amax(), torch.linalg.vector_norm(x, torch.inf, 1)
    rows = torch.randn(7, 900, 64, requires_grad=True)
    nn.LayerNorm(64)(rows)[:, 1::3].sum().backward()
    nn.GroupNorm(2, 900)(rows).square().sum().backward()


def attention():
    for length, heads, mask in ((1500, 2, None), (70, 4, torch.rand(5, 1, 70, 70) > 0.3)):
        q, k, v = (torch.randn(5, n, length, 8, requires_grad=True) for n in (4, heads, heads))
        mixed = F.scaled_dot_product_attention(q, k, v, mask, 0, mask is None, enable_gqa=heads < 4)
        mixed.square().sum().backward()


def convolutions():
    x = torch.randn(9, 24, 33, 35).to(memory_format=torch.channels_last).requires_grad_()
    y = nn.Conv2d(24, 48, 3, groups=24, dilation=2)(x)
    y = nn.ConvTranspose2d(48, 20, 3, 2, 1, 1)(nn.BatchNorm2d(48).eval()(y))
    F.max_pool2d(y, 3, 2, ceil_mode=True).square().sum().backward()


def others():
    x = torch.randn(4, 50, 60, requires_grad=True)
    y, _ = torch.native_dropout(torch.baddbmm(x[..., :50], x, x.mT, beta=0.3, alpha=2), 0.2, True)
    picked = y.tril().gather(2, torch.randint(50, (4, 50, 3))).cumsum(1)
    F.nll_loss(picked[0], torch.randint(3, (50,)), torch.rand(3), reduction="none").sum().backward()
    same = torch.randint(50, (40,))
    x[0][same, same], x.topk(5, sorted=False), x.argmin(1), x.max(0), x.sort(1, descending=True)
    x.isnan().any(), (x == x[:, :1]).all(2), F.pad(x > 0, (1, 1), value=-100)
    torch.arange(-3, 3, 0.1, dtype=torch.bfloat16), torch.arange(1000, 2000) * 6364136223846793005
    F.interpolate(torch.randn(1, 2, 480, 640), size=(224, 224), mode="bilinear")
    F.dropout(torch.randn(300_000), 0.02), F.instance_norm(x)
    nn.Conv2d(3, 4, 3, 2)(torch.randn(12, 3, 200, 200)).square().sum().backward()
    x.grad = torch.randn_like(x)
    scaler = torch.amp.GradScaler("cpu")
    scaler.scale(x.sum())
    scaler.unscale_(torch.optim.SGD([x]))


torch.manual_seed(0)
for step in training_steps.STEPS:
    for mixed in (False, True):
        is_mixed = mixed and step not in (training_steps.recurrent, training_steps.shampoo)
        with torch.autocast("cpu", enabled=is_mixed):
            loss = step()
        if loss is not None:
            loss.backward()
for step in (shared_memory, long_sums, attention, convolutions, others):
    step()
