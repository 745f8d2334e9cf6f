"""Transformers' GPT-2 in a plain loop, on random tokens. It prints each step's time and loss.

gpt2.py [STEPS]
"""

import sys
import time

import torch
import transformers

torch.manual_seed(0)
model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).train()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 100):
    start = time.perf_counter()
    tokens = torch.randint(50257, (2, 128))
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    print(time.perf_counter() - start, loss.item())
