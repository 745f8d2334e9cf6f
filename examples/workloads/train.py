"""Trains a small model of a common kind on random data. `make workloads` records it.

train.py llama|moe|vit|resnet
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import transformers

Batch = dict[str, torch.Tensor]

DECODER = {
    "vocab_size": 4096,
    "hidden_size": 256,
    "intermediate_size": 688,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def text() -> Batch:
    tokens = torch.randint(DECODER["vocab_size"], (2, 256))
    return {"input_ids": tokens, "labels": tokens}


def images() -> Batch:
    return {"pixel_values": torch.randn(8, 3, 96, 96), "labels": torch.randint(100, (8,))}


def llama() -> Any:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**DECODER))


def moe() -> Any:
    config = transformers.MixtralConfig(
        **DECODER | {"num_hidden_layers": 1}, num_local_experts=4, output_router_logits=True
    )
    # Grouped products are newer than the oldest LibTorch that assay supports.
    return transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")


def vit() -> Any:
    config = transformers.ViTConfig(
        hidden_size=192,
        intermediate_size=768,
        num_hidden_layers=4,
        num_attention_heads=3,
        hidden_dropout_prob=0.1,
        image_size=96,
        patch_size=8,
        num_labels=100,
    )
    return transformers.ViTForImageClassification(config)


def resnet() -> Any:
    config = transformers.ResNetConfig(
        depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], layer_type="basic", num_labels=100
    )
    return transformers.ResNetForImageClassification(config)


def train(model: Any, batch: Callable[[], Batch], optimizer: Any, mixed: bool) -> None:
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    model.to(device).train()
    for step in range(100):
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            loss = model(**{name: tensor.to(device) for name, tensor in batch().items()}).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step + 1}: loss {loss.item():.4f}")


def main(name: str) -> None:
    torch.manual_seed(0)
    model = {"llama": llama, "moe": moe, "vit": vit, "resnet": resnet}[name]()
    if name == "resnet":
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, foreach=True)
    else:
        form = {"fused": True} if name == "llama" else {"foreach": True}
        optimizer = torch.optim.AdamW(model.parameters(), 3e-4, **form)
    train(model, text if name in ("llama", "moe") else images, optimizer, mixed=name == "llama")


if __name__ == "__main__":
    main(sys.argv[1])
