"""One small training step of each kind of model that people train, in plain PyTorch."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

WIDTH = 32


def rotated(x):
    pace = 10000.0 ** -(torch.arange(0, x.shape[-1], 2).float() / x.shape[-1])
    angles = torch.outer(torch.arange(x.shape[-2]).float(), pace)
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)).contiguous())
    by_pairs = torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2)
    first, second = x.chunk(2, -1)
    angles = torch.cat([angles, angles], -1)
    return by_pairs + x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


def decoder():
    tokens = torch.randint(50, (2, 9))
    table, norm = nn.Embedding(50, WIDTH), nn.RMSNorm(WIDTH)
    x = table(tokens)
    q, k, v = nn.Linear(WIDTH, 64, bias=False)(norm(x)).split([32, 16, 16], -1)
    q, k, v = (t.unflatten(-1, (-1, 8)).transpose(1, 2) for t in (q, k, v))
    q, k, v = rotated(q), rotated(k), v.float()
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    mask = torch.full((9, 9), float("-inf")).triu(1)
    scores = q @ k.repeat_interleave(2, 1).transpose(-1, -2) + mask
    x = x + (mixed + scores.softmax(-1) @ v.repeat(1, 2, 1, 1)).transpose(1, 2).flatten(2)
    x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
    gate, up = nn.Linear(WIDTH, 2 * WIDTH)(x).chunk(2, -1)
    logits = F.linear(F.silu(gate) * up, table.weight).float()
    loss = F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())
    return loss + 1e-4 * logits.logsumexp(-1).square().mean()


def mixture_of_experts():
    x = torch.randn(12, WIDTH, requires_grad=True)
    scores = nn.Linear(WIDTH, 4)(x).float().softmax(-1)
    weights, chosen = scores.topk(2)
    weights = weights / weights.sum(-1, keepdim=True)
    counts = torch.bincount(chosen.flatten(), minlength=4)
    order = chosen.flatten().argsort(stable=True)
    parts = x[order // 2].split(counts.tolist())
    routed = torch.cat([nn.Linear(WIDTH, WIDTH)(part) for part in parts])
    out = torch.zeros_like(x).index_add(0, order // 2, routed * weights.flatten()[order, None])
    members = F.one_hot(chosen, 4)
    rows, _ = torch.where(members[..., 0] > 0)
    load = torch.histc(chosen.float(), 4, 0, 3) + members.cumsum(0).float().mean((0, 1))
    sparse = torch.zeros_like(scores).scatter(1, chosen, weights)
    return out[rows].sum() + (load * scores.mean(0)).sum() + sparse.square().sum()


def vision_transformer():
    patches = nn.Conv2d(3, WIDTH, 4, 4)(torch.randn(2, 3, 12, 12))
    places = torch.randn(1, WIDTH, 2, 2, requires_grad=True)
    patches = patches + F.interpolate(places, (3, 3), mode="bicubic")
    token = torch.zeros(1, 1, WIDTH, requires_grad=True).expand(2, -1, -1)
    x = torch.cat([token, patches.flatten(2).transpose(1, 2).roll(1, 1)], 1)
    x = nn.TransformerEncoderLayer(WIDTH, 4, 64, activation="gelu", batch_first=True)(x)
    x = x * x.new_empty(2, 1, 1).bernoulli_(0.9).div_(0.9)
    return F.cross_entropy(nn.Linear(WIDTH, 5)(x[:, 0]), torch.rand(2, 5), label_smoothing=0.1)


def resnet():
    stem = [nn.Conv2d(3, 8, 7, 2, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    x = nn.Sequential(*stem)(torch.randn(2, 3, 16, 16))
    y = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=2), nn.BatchNorm2d(8))(x)
    y += x
    logits = nn.Linear(8, 5)(F.adaptive_avg_pool2d(y.relu_(), 1).flatten(1))
    return F.cross_entropy(logits, torch.randint(5, (2,)))


def detector():
    x = nn.Conv2d(3, 8, 3, padding=1)(torch.randn(2, 3, 8, 8))
    x = x + F.interpolate(F.max_pool2d(x, 2), scale_factor=2.0, mode="nearest")
    grid = torch.stack(torch.meshgrid(*[torch.linspace(-1, 1, 3)] * 2, indexing="ij"), -1)
    x = F.grid_sample(x, grid + x[:, :2, :3, :3].permute(0, 2, 3, 1).tanh(), align_corners=False)
    logits, boxes = x.flatten(2).transpose(1, 2).flatten(0, 1).float().split(4, -1)
    boxes, truth = boxes.exp().clamp(max=9), torch.rand(3, 4)
    overlap = torch.min(boxes[:, None], truth) - torch.max(boxes[:, None, :2], truth[:, :2]).amax()
    quality, match = (overlap.clamp(min=0).prod(-1) - torch.cdist(boxes, truth, p=1)).max(1)
    kept = (quality > quality.median()) & ~quality.isnan()
    labels = torch.zeros_like(logits)
    labels[kept.nonzero()[:, 0], match[kept]] = 1
    focal = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    focal = focal * (1 - logits.sigmoid()) ** 2
    shape = torch.atan(boxes[:, 0] / boxes[:, 1]).masked_select(kept).abs().sum()
    return focal.sum() + shape + F.smooth_l1_loss(boxes[kept], truth[match[kept]])


def diffusion():
    images, steps = torch.randn(2, 4, 8, 8), torch.randint(10, (2,))
    kept = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 10), 0).gather(0, steps).view(-1, 1, 1, 1)
    noise = torch.randn_like(images)
    x = nn.Conv2d(4, 8, 3, padding=1)(kept.sqrt() * images + (1 - kept).sqrt() * noise)
    time = nn.Linear(8, 8)((steps[:, None] * torch.exp(-torch.arange(8.0))).sin())
    low = nn.Conv2d(8, 8, 3, 2)(F.pad(F.silu(nn.GroupNorm(2, 8)(x)), (0, 1, 0, 1)))
    low = F.dropout(low + time[..., None, None], 0.1).flatten(2)
    low = torch.einsum("bij,bcj->bci", torch.einsum("bci,bcj->bij", low, low).softmax(-1), low)
    low = low.unflatten(2, (4, 4))
    ups = [nn.ConvTranspose2d(8, 8, 2, 2)(low), F.pixel_shuffle(low, 2)]
    ups.append(F.interpolate(low, scale_factor=2.0, mode="bilinear"))
    return F.mse_loss(nn.Conv2d(26, 4, 1)(torch.cat([x, *ups], 1)), noise)


def speech():
    sound = torch.randn(2, 200, requires_grad=True)
    spectrum = torch.stft(sound, 30, 10, window=torch.hann_window(30), return_complex=True)
    x = (spectrum.abs() ** 2).clamp(min=1e-10).log10()
    x = F.glu(nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 16, 3))(x), 1)
    x = F.silu(nn.BatchNorm1d(8)(nn.Conv1d(8, 8, 3, groups=8)(x))).transpose(1, 2)
    lengths = torch.tensor([17, 12])
    x = x.masked_fill((torch.arange(17) >= lengths[:, None])[..., None], 0)
    scores = nn.Linear(8, 6)(nn.LayerNorm(8)(x)).float().log_softmax(-1).transpose(0, 1)
    return F.ctc_loss(scores, torch.randint(1, 6, (2, 4)), lengths, torch.tensor([4, 2]))


def recurrent():
    x = nn.Embedding(20, 8, padding_idx=0)(torch.randint(20, (5, 3)))
    x, _ = nn.LSTM(8, 8, bidirectional=True)(x)
    packed = nn.utils.rnn.pack_padded_sequence(x.float(), [3, 5, 2], enforce_sorted=False)
    x, _ = nn.utils.rnn.pad_packed_sequence(nn.GRU(16, 8)(packed)[0])
    return F.nll_loss(nn.RNN(8, 8)(x)[0][-1].log_softmax(-1), torch.randint(8, (3,)))


def recommender():
    items, offsets = torch.randint(30, (9,)), torch.tensor([0, 2, 2, 5])
    distinct, places = items.unique(return_inverse=True)
    bags = [nn.EmbeddingBag(30, 8, mode=mode)(items, offsets) for mode in ("mean", "max")]
    weights = torch.rand(9, requires_grad=True)
    bags.append(nn.EmbeddingBag(30, 8, mode="sum")(distinct[places], offsets, weights))
    buckets = torch.bucketize(torch.rand(4), torch.tensor([0.3, 0.6]))
    bags.append(nn.Embedding(3, 8)(buckets))
    x = F.normalize(torch.stack(bags, 1), dim=-1)
    rows, columns = torch.tril_indices(4, 4, -1)
    pairs = torch.bmm(x, x.transpose(1, 2))[:, rows, columns]
    return F.binary_cross_entropy(nn.Linear(6, 1)(pairs).sigmoid().float(), torch.rand(4, 1))


@torch.no_grad()
def muon():
    gradient = torch.randn(6, 9)
    x = torch.zeros_like(gradient).lerp_(gradient, 0.05).bfloat16()
    x.div_(x.norm().clamp(min=1e-7))
    gram = x @ x.T
    x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.8, alpha=2.0), x, beta=3.4)
    gradient.mul_(0.99).add_(x, alpha=-0.02)


@torch.no_grad()
def shampoo():
    gradient = torch.randn(6, 9)
    factor = torch.tensordot(gradient, gradient, ([1], [1])) + 1e-3 * torch.eye(6)
    values, vectors = torch.linalg.eigh(factor / factor.trace())
    root = vectors * (values - values.min().clamp(max=0)).pow(-0.25) @ vectors.T
    basis = torch.linalg.qr(factor @ vectors).Q
    torch.linalg.solve(factor, root) @ torch.linalg.inv(basis) @ torch.linalg.svd(gradient).U
    torch.cholesky_solve(gradient, torch.linalg.cholesky(factor))
    torch.linalg.solve_triangular(factor.triu(), gradient, upper=True)
    torch.dist(torch.linalg.matrix_power(root, 4), torch.diag(values), p=torch.inf)


STEPS = [
    decoder,
    mixture_of_experts,
    vision_transformer,
    resnet,
    detector,
    diffusion,
    speech,
    recurrent,
    recommender,
    muon,
    shampoo,
]


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        self.names.add(operator.name())
        return operator(*args, **(kwargs or {}))


def operators_of(step):
    """What reaches a backend, forward and backward, in fp32 and under autocast."""
    torch.manual_seed(0)
    with Trace() as trace:
        for mixed in (False, True):
            with torch.autocast("cpu", enabled=mixed and step not in (recurrent, shampoo)):
                loss = step()
            if loss is not None:
                loss.backward()
    return trace.names
