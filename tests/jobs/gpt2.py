"""Transformers' GPT-2 in a plain loop, on random tokens. It prints each step's time and loss."""

import argparse
import statistics
import time

import torch
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("steps", type=int, nargs="?", default=100)
parser.add_argument("--narrow", action="store_true", help="so that each call is brief")
parser.add_argument("--profile", action="store_true", help="then print a step's time in operators")
parser.add_argument("--alternate", action="store_true", help="hide every other step from observers")
given = parser.parse_args()

torch.manual_seed(0)
narrow = {"n_embd": 96, "vocab_size": 1000} if given.narrow else {}
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**narrow)).train()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)


def step():
    tokens = torch.randint(model.config.vocab_size, (2, 128))
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def seconds_in_operators():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        step()
    events = [event for event in profile.key_averages() if event.key.startswith("aten::")]
    return sum(event.self_cpu_time_total for event in events) / 1e6


for number in range(given.steps):
    if given.alternate:
        torch.autograd._enable_record_function(number % 2 == 0)
    start = time.perf_counter()
    last = step()
    print(time.perf_counter() - start, last.hex())
if given.profile:
    print(statistics.median(seconds_in_operators() for _ in range(5)))
