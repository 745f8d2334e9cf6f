"""Sets Lightning up on the ranks that are already running."""

import logging
import tempfile
from collections.abc import Callable
from typing import Any

import lightning
import torch
from lightning import fabric
from lightning import pytorch as trainer
from lightning.fabric.plugins.environments import LightningEnvironment
from torch import Tensor, nn
from torch.distributed.fsdp import FullyShardedDataParallel as FirstFsdp
from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler

from assay.fixtures.axes.labels import MODEST_SCALE, make_optimizer
from assay.fixtures.checks.step_checks import Tensors, gradients_of
from assay.fixtures.models.models import Batch, classify
from assay.fixtures.workloads.parallel import shard, split_transformer
from assay.harness.worker.api.python_case import Case

for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(name).setLevel(logging.ERROR)

# The packages of Trainer and of Fabric have classes of the same names.
FRONTS = {"trainer": trainer, "fabric": fabric}
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class RunningRanks(LightningEnvironment):
    """In place of the launcher that Lightning would detect, such as the job that runs assay."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self._case = case
        self.set_world_size(case.world_size)
        self.set_global_rank(case.rank)

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._case.rank

    def node_rank(self) -> int:
        return 0


def _strategy(case: Case, front: str, name: str, **options: Any) -> Any:
    strategies = FRONTS[front].strategies
    if name == "single":
        return strategies.SingleDeviceStrategy(case.device)
    if name == "dp":
        return strategies.DataParallelStrategy(parallel_devices=options["devices"])
    if name == "model_parallel":
        options = {"data_parallel_size": case.world_size, "tensor_parallel_size": 1} | options
        if front == "fabric":
            options["parallelize_fn"] = _parallelize
        made = strategies.ModelParallelStrategy(**options)
        made.parallel_devices = case.devices
        return made
    kind = strategies.FSDPStrategy if name == "fsdp" else _waiting(strategies.DDPStrategy)
    return kind(parallel_devices=case.devices, **options)


def _waiting(strategy: Any) -> Any:
    """Lightning sets DDP up on a stream that nothing waits for. That race is no device's fault."""
    method = "_setup_model" if hasattr(strategy, "_setup_model") else "setup_module"

    def set_up(self: Any, module: nn.Module) -> Any:
        wait = torch.get_device_module(self.root_device).synchronize
        wait()
        wrapped = getattr(strategy, method)(self, module)
        wait()
        return wrapped

    return type(strategy.__name__, (strategy,), {method: set_up})


def _parallelize(model: nn.Sequential, mesh: Any) -> nn.Sequential:
    if mesh["tensor_parallel"].size() > 1:
        # Fabric leaves the weights that are not split where they are.
        split_transformer(model.to(mesh.device_type), mesh["tensor_parallel"])
    else:
        shard(model, mesh["data_parallel"])
    return model


def arguments(
    case: Case, front: str, strategy: str, precision: str = "32-true", **options: Any
) -> dict[str, Any]:
    """Of Trainer or Fabric. `options` are the strategy's."""
    # Ranks may share a GPU, which only the strategy accepts.
    indices = list(dict.fromkeys(device.index for device in case.devices))
    made = {
        "accelerator": case.device.type,
        "devices": case.world_size if case.device.type == "cpu" else indices,
        "strategy": _strategy(case, front, strategy, **options),
        "plugins": [RunningRanks(case)],
    }
    if precision != "16-mixed":
        return made | {"precision": precision}
    # Asked for by name, it would be bf16 on a processor, and start with steps that overflow.
    plugins = FRONTS[front].plugins
    if strategy == "fsdp":
        # Its constructor takes no scaler.
        plugin = plugins.FSDPPrecision(precision)
        plugin.scaler = ShardedGradScaler(init_scale=MODEST_SCALE)
    else:
        scaler = torch.amp.GradScaler(case.device.type, init_scale=MODEST_SCALE)
        plugin = plugins.MixedPrecision(precision, case.device.type, scaler)
    made["plugins"].append(plugin)
    return made


def make_trainer(case: Case, given: dict[str, Any], **options: Any) -> lightning.Trainer:
    defaults = {"enable_checkpointing": False, "num_sanity_val_steps": 0, "max_epochs": 1}
    # Under Slurm, it would resume from a checkpoint that it finds in the working directory.
    root = {"default_root_dir": tempfile.gettempdir()}
    return lightning.Trainer(
        **(QUIET | root | defaults | given | options), use_distributed_sampler=False
    )


def loader(batches: list[Batch]) -> torch.utils.data.DataLoader:
    """Lightning would take a list for a list of loaders."""
    return torch.utils.data.DataLoader(batches, batch_size=None)


def own_rows(case: Case, batches: list[Batch]) -> list[Batch]:
    return [batch.part(case.rank, case.world_size) for batch in batches]


class Classifier(lightning.LightningModule):
    """Its network has the name `module`, which the checks leave out of a parameter's name."""

    def __init__(self, network: nn.Sequential, optimizer: str = "sgd") -> None:
        super().__init__()
        self.module, self.optimizer_label = network, optimizer

    def configure_model(self) -> None:
        is_sharded = hasattr(self.module, "unshard")
        if (
            isinstance(self.trainer.strategy, trainer.strategies.ModelParallelStrategy)
            and not is_sharded
        ):
            _parallelize(self.module, self.device_mesh)

    def configure_optimizers(self) -> Any:
        return make_optimizer(self.optimizer_label, self.parameters())

    def training_step(self, batch: Batch, index: int) -> Tensor:
        return classify(self.module(batch[0]), batch[1])

    def validation_step(self, batch: Batch, index: int) -> Tensor:
        return self.training_step(batch, index)

    def test_step(self, batch: Batch, index: int) -> Tensor:
        return self.training_step(batch, index)

    def predict_step(self, batch: Batch, index: int) -> Tensor:
        return self.module(batch[0])


def read(model: nn.Module, reader: Callable[[nn.Module], Tensors]) -> Tensors:
    """FSDP's first version keeps flat shards, which it must put together."""
    if not FirstFsdp.fsdp_modules(model):
        return reader(model)
    with FirstFsdp.summon_full_params(model, writeback=False, with_grads=reader is gradients_of):
        return reader(model)
