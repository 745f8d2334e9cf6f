"""Programs that are wrong on a GPU, each beside its right twin: controls.py prints their ends.

Each runs in a fork, since an error spoils its process for good.
"""

import ctypes
import json
import os
import signal

import torch


def stream_wait(wrong):
    side = torch.cuda.Stream()
    values = torch.ones(8, device="cuda")
    if not wrong:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert (values + 1).sum().item() == 16


def collective_wait(wrong):
    torch.distributed.init_process_group(
        "nccl", rank=0, world_size=1, store=torch.distributed.HashStore()
    )
    gathered = torch.zeros(8, device="cuda")
    work = torch.distributed.all_gather_into_tensor(gathered, gathered + 1, async_op=True)
    if not wrong:
        work.wait()
    assert gathered.sum().item() == 8


def host_read(wrong):
    values = torch.ones(8, device="cuda")
    values = values if wrong else values.cpu()
    assert ctypes.c_float.from_address(values.data_ptr()).value == 1


def fork(wrong):
    runtime = ctypes.CDLL(None)
    count = ctypes.c_int()
    if wrong:
        runtime.cudaGetDeviceCount(ctypes.byref(count))
    if os.fork() == 0:
        os._exit(runtime.cudaGetDeviceCount(ctypes.byref(count)))
    code = os.waitstatus_to_exitcode(os.wait()[1])
    assert code == 0, f"CUDA error {code}"


def empty_grid(wrong):
    table = torch.ones(1, 1, device="cuda", requires_grad=True)
    tokens = torch.zeros(0 if wrong else 1, dtype=torch.long, device="cuda")
    torch.nn.functional.embedding(tokens, table, scale_grad_by_freq=True).sum().backward()


def memory(wrong):
    torch.empty((100 if wrong else 1) << 30, dtype=torch.uint8, device="cuda")


def argument_check(wrong):
    """The CPU's kernel takes integers, and CUDA's does not."""
    square = torch.ones(2, 2, device="cuda", dtype=torch.long if wrong else torch.float)
    assert square.mm(square).sum().item() == 8


def end_of(control, wrong):
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            control(wrong)
            os.write(writer, b"ok")
        except Exception as error:
            os.write(writer, str(error).splitlines()[0].encode())
        os._exit(0)
    os.close(writer)
    code = os.waitstatus_to_exitcode(os.wait()[1])
    return signal.Signals(-code).name if code < 0 else os.read(reader, 4096).decode()


CONTROLS = [stream_wait, collective_wait, host_read, fork, empty_grid, memory, argument_check]
print(json.dumps({c.__name__: [end_of(c, False), end_of(c, True)] for c in CONTROLS}))
