"""A transformer under FSDP2, for torchrun."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
mesh = init_device_mesh("cpu", (dist.get_world_size(),))
torch.manual_seed(0)
layers = [nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True) for _ in range(2)]
model = nn.Sequential(nn.Embedding(1001, 128), *layers, nn.Linear(128, 1001))
for module in [*layers, model]:
    fully_shard(module, mesh=mesh)
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
for _ in range(100):
    tokens = torch.randint(1001, (4, 64))
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
