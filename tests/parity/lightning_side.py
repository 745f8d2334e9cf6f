"""What parity.cpp does, in PyTorch and Lightning."""

import copy

import lightning
import torch
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

QUIET = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
ALGORITHMS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
}
FORMS = {"single": {"foreach": False}, "foreach": {"foreach": True}, "fused": {"fused": True}}


def network():
    return torch.nn.Sequential(torch.nn.Linear(8, 24), torch.nn.Tanh(), torch.nn.Linear(24, 3))


class Model(lightning.LightningModule):
    def __init__(self, given, optimizer, shuffle):
        super().__init__()
        self.network = network()
        self.network.load_state_dict(given, strict=False)
        self.data = TensorDataset(given["inputs"], given["targets"])
        self.optimizer = {"lr": 0.05, "weight_decay": 0} | optimizer
        self.shuffle = shuffle

    def setup(self, stage):
        # The ranks get the weights in shared memory, which Lightning undoes only for "spawn".
        self.network = copy.deepcopy(self.network)

    def training_step(self, batch):
        return torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def train_dataloader(self):
        ranks = self.trainer.world_size
        sampler = DistributedSampler(self.data, ranks, self.global_rank, shuffle=self.shuffle)
        return DataLoader(self.data, batch_size=4, sampler=sampler)

    def configure_optimizers(self):
        options = dict(self.optimizer)
        algorithm = options.pop("algorithm", "sgd")
        options |= FORMS[options.pop("form", "single")]
        if "beta1" in options:
            options["betas"] = (options.pop("beta1"), options.pop("beta2"))
        if algorithm == "adagrad":
            options.setdefault("eps", 1e-8)
        return ALGORITHMS[algorithm](self.parameters(), **options)


def fit(given, settings):
    """The final weights and loss scale, under the keys of assay's checkpoints."""
    rest = dict(settings)
    options = {key: rest.pop(key) for key in ("devices", "strategy", "precision") if key in rest}
    if options.get("strategy") == "ddp_spawn":
        # A rank that "spawn" started can abort while Python shuts down, probably because one of
        # Gloo's threads asks for the GIL. These ranks exit without a shutdown.
        options["strategy"] = DDPStrategy(start_method="forkserver")
    options["accumulate_grad_batches"] = rest.pop("accumulate", 1)
    for kind in ("norm", "value"):
        if f"clip_{kind}" in rest:
            options["gradient_clip_val"] = rest.pop(f"clip_{kind}")
            options["gradient_clip_algorithm"] = kind
    scaler = None
    if "init_scale" in rest:
        scaler = torch.amp.GradScaler("cpu", init_scale=rest.pop("init_scale"), growth_interval=2)
        options["plugins"] = [MixedPrecision("16-mixed", "cpu", scaler)]
    shuffle = rest.pop("shuffle", False)
    model = Model(given, rest, shuffle)

    lightning.Trainer(accelerator="cpu", max_epochs=2, **QUIET, **options).fit(model)

    state = {f"model.{name}": value for name, value in model.network.state_dict().items()}
    return state | ({"precision.scale": torch.tensor(scaler.get_scale())} if scaler else {})


def choices(settings):
    """What the connector chose, in the words of parity.cpp."""
    trainer = lightning.Trainer(**QUIET, **settings)
    strategy = trainer.strategy
    name = "ddp" if hasattr(strategy, "_start_method") else "single"
    name += "_spawn" if getattr(strategy, "_start_method", "") == "spawn" else ""
    cluster = type(trainer._accelerator_connector.cluster_environment).__name__
    cluster = {"SLURMEnvironment": "slurm", "TorchElasticEnvironment": "torchrun"}.get(
        cluster, "none"
    )
    # trainer.device_ids takes a later index 0 for a missing one.
    used = getattr(strategy, "parallel_devices", [strategy.root_device])
    devices = ",".join(str(i if d.index is None else d.index) for i, d in enumerate(used))
    return f"{strategy.root_device.type} {devices} {name} {trainer.precision} {cluster}"
