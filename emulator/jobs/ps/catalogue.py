"""The built-in models: DL2's eight (Peng et al., TPDS 2021) and Optimus's three (EuroSys 2018).

Sizes, demands and the analytic constants are the papers' own. Speeds and core use are fitted to
DL2's measurements. Neither paper gives loss curves, so those are assumed.
"""

from dataclasses import dataclass, replace

from emulator.config.schema import Params
from emulator.jobs.ps.analytic import Network
from emulator.jobs.ps.fitted import SpeedFit
from emulator.jobs.ps.losses import LossCurve
from emulator.jobs.ps.params import PsParams, TaskDemand
from emulator.support.errors import excerpt, suggest

PowerLaw = tuple[float, float, float]
"""`(c, α, β)` for c · p^α · w^β."""

DL2_EPOCH_SCALE = 30000


@dataclass(frozen=True)
class Model:
    profile: str
    """Its name in a file of measured speeds."""
    batch: int
    epochs: int
    """What DL2's generator gives it at `DL2_EPOCH_SCALE`."""
    epoch_samples: float
    epoch_steps: float
    ps: dict[str, float]
    worker: dict[str, float]
    network: Network
    fit: SpeedFit
    cores: tuple[PowerLaw, PowerLaw]
    """What a parameter server and a worker use."""
    loss: LossCurve


# fmt: off
_DL2 = {  # batch, epochs, epoch size, a worker's GPUs, network
    "resnet-50":               (32,  9000,  115, 1, Network(0.449, 102.2, 91.875,  306.5)),
    "vgg-16":                  (32,  28800, 115, 1, Network(0.535, 553.4, 233,     427.75)),
    "resnext-110":             (128, 1500,  390, 1, Network(0.226, 6.92,  59.5,    63)),
    "inception-bn":            (128, 16200, 120, 1, Network(0.815, 42.1,  145.875, 1082.125)),
    "seq2seq":                 (64,  28500, 780, 1, Network(0.075, 36.5,  120.125, 181.125)),
    "cnn-text-classification": (50,  13800, 193, 0, Network(0.585, 24,    60.75,   159.625)),
    "dssm":                    (256, 9900,  349, 0, Network(0.567, 6,     92.125,  65.625)),
    "wlm":                     (160, 6900,  165, 1, Network(0.154, 19.2,  10.375,  22.875)),
}
_FITS = {
    "resnet-50":               SpeedFit(2.82,  11.2,  8.94,   0.619,  0,        25.0,  0.0232,  12),
    "vgg-16":                  SpeedFit(11.8,  15.7,  14.4,   4.69,   0,        64.3,  -0.0604, 14),
    "resnext-110":             SpeedFit(0.391, 1.45,  0.753,  0.16,   0.005,    0,     0.118,   10),
    "inception-bn":            SpeedFit(2.76,  1.81,  1.06,   0.143,  0,        0.145, 0.0748,  12),
    "seq2seq":                 SpeedFit(0.988, 0.735, 0.0735, 0.228,  0,        2.09,  0.135,   12),
    "cnn-text-classification": SpeedFit(7.36,  6.97,  0.446,  0.307,  0,        1.5,   0.0339,  16),
    "dssm":                    SpeedFit(1.95,  0.177, 0,      0.0639, 0.000345, 0,     -0.0171, 9),
    "wlm":                     SpeedFit(0.478, 0.775, 0.442,  0.26,   0.0291,   4.34,  0.148,   11),
}
_CORES = {
    "resnet-50":               ((1.78, 0,     -0.07), (0.79, 0.31, -0.31)),
    "vgg-16":                  ((1.43, -0.08, -0.03), (0.76, 0.24, -0.37)),
    "resnext-110":             ((1.96, 0,     -0.02), (1.18, 0.21, -0.17)),
    "inception-bn":            ((1.84, 0.01,  -0.01), (1.24, 0.17, -0.19)),
    "seq2seq":                 ((0.68, -0.58, 0.36),  (0.82, 0.13, -0.25)),
    "cnn-text-classification": ((0.26, -0.75, 0.55),  (1.61, 0.11, -0.1)),
    "dssm":                    ((1.39, -0.99, 0.13),  (2.0,  0,    -0.01)),
    "wlm":                     ((1.96, -0.05, -0.06), (0.47, 0.21, -0.36)),
}
_OPTIMUS = {  # DL2's name for it, a server's cores and memory, a worker's memory, loss
    "imagenet-resnet-50":  ("resnet-50",   3, 9,  8,  LossCurve(0.1,  0.25, 0.6)),
    "imagenet-vgg-16":     ("vgg-16",      4, 10, 10, LossCurve(0.06, 0.22, 0.8)),
    "cifar10-resnext-110": ("resnext-110", 3, 10, 10, LossCurve(0.25, 0.5,  0.2)),
}
# fmt: on

DL2_MODELS = tuple(_DL2)
"""In the order of DL2's type numbers."""
OPTIMUS_MODELS = tuple(_OPTIMUS)


def _built_in() -> dict[str, Model]:
    models = {}
    for name, (batch, epochs, size, gpus, network) in _DL2.items():
        worker: dict[str, float] = {"gpu": gpus, "cpu": 2} if gpus else {"cpu": 2}
        # DL2 divides by the same epoch size whether a speed is in samples or in steps.
        fits = (_FITS[name], _CORES[name], LossCurve(0.15, 0.35, 0.5))
        models[name] = Model(name, batch, epochs, size, size, {"cpu": 2}, worker, network, *fits)
    for name, (like, cores, memory, worker_memory, loss) in _OPTIMUS.items():
        base = models[like]
        models[name] = replace(
            base,
            epochs=round(base.epochs / base.batch),
            epoch_samples=base.epoch_steps * base.batch,
            ps={"cpu": cores, "mem": memory},
            worker={"gpu": 1, "cpu": 2, "mem": worker_memory},
            loss=loss,
        )
    return models


CATALOGUE = _built_in()


def models_of(params: Params) -> dict[str, Model]:
    """The catalogue, with what `[ps.models]` adds and changes."""
    models = dict(CATALOGUE)
    for name, given in params.section(PsParams).models.items():
        key, like = f"ps.models.{name}.like", given.like or name
        if like not in CATALOGUE:
            cause = f"unknown model {excerpt(like)}" if given.like else "is required"
            raise params.error(key, f"{cause}; {suggest(like, CATALOGUE)}")
        base = CATALOGUE[like]
        samples = given.epoch_samples or base.epoch_samples
        models[name] = replace(
            base,
            profile=given.profile or (base.profile if name == like else name),
            epoch_samples=samples,
            epoch_steps=samples / base.batch if given.epoch_samples else base.epoch_steps,
            ps=_demand(given.ps, base.ps),
            worker=_demand(given.worker, base.worker),
        )
    return models


def _demand(given: TaskDemand | None, default: dict[str, float]) -> dict[str, float]:
    if given is None:
        return default
    return {resource: amount for resource, amount in given.model_dump().items() if amount}
