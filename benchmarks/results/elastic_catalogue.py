"""How closely the built-in elastic applications follow the measured profiles.

Step times are compared at every row of `placements.csv` and `scalability.csv` (the latter with the
GPUs spread evenly), and gains at every epoch of every batch size above the initial one. Errors
are root mean squares of log ratios. With `--refit`, the coefficients are first fitted again by
least squares on those errors, and `catalogue.toml` is rewritten.
"""

import csv
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from benchmarks.measure import data_folder, print_table
from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.application import Application, gain
from emulator.jobs.elastic.catalogue import ModelledStepTimes
from emulator.jobs.elastic.profiles import read_profile

KNOTS = 7
COMPUTE_WEIGHT = 0.3
"""Of the error in step less sync time, which counts only when passes accumulate."""
Measured = list[tuple[tuple[int, ...], int, float, float]]


def measured_steps(folder: Path, ending: str = ".csv") -> Measured:
    steps = []
    for name in (f"placements{ending}", f"scalability{ending}"):
        for row in csv.DictReader((folder / name).read_text().splitlines()):
            if "placement" in row:
                counts = tuple(map(int, row["placement"]))
            else:
                nodes, gpus = int(row["num_nodes"]), int(row["num_replicas"])
                counts = tuple((gpus + node) // nodes for node in range(nodes))
            times = float(row["step_time"]), float(row["sync_time"])
            steps.append((counts, int(row["local_bsz"]), *times))
    return steps


def rounded(values: Any) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def fit_step_time(steps: Measured) -> dict[str, Any]:
    # Each span of nodes weighs the same, though four nodes have the most placements by far.
    spans = np.array([min(len(counts), 5) for counts, *_ in steps])
    weights = 1 / np.sqrt(np.bincount(spans)[spans])
    actual = np.log([(step, step - sync) for _, _, step, sync in steps])
    batches = sorted({batch for _, batch, _, _ in steps})
    knots = sorted({batches[round(at)] for at in np.linspace(0, len(batches) - 1, KNOTS)})

    def model(terms: Any) -> ModelledStepTimes:
        network = terms[0:2], terms[2:4], terms[4:7], terms[7:10]
        return ModelledStepTimes(knots, terms[10:], *network)

    def errors(terms: Any) -> Any:
        at = model(terms.tolist()).at
        timings = [at(counts, batch) for counts, batch, _, _ in steps]
        predicted = np.log([(timing.step, timing.step - timing.sync) for timing in timings])
        return ((predicted - actual) * weights[:, None] * (1, COMPUTE_WEIGHT)).ravel()

    step = steps[0][2]
    start = [step / 2] * 7 + [1.5] * 3 + [step] * len(knots)
    least = [0] * 7 + [1] * 3 + [0] * len(knots)
    found = least_squares(errors, start, bounds=(least, 10), x_scale=start).x
    fitted = model([value * (value > 1e-9) for value in rounded(found)])._asdict()
    del fitted["fitted_on"]
    return fitted


def fit_noise(profile: Application) -> dict[str, Any]:
    """Knots are added one at a time, each where it lowers the error most."""
    curves = profile.known_curves
    scales = np.array(list(curves))[:, None] / profile.limits.initial_batch
    sqr, var = (np.array([each[column] for each in curves.values()]) for column in (0, 1))
    actual = np.log((var + sqr) / (var / scales + sqr))
    logs = np.log(var / np.maximum(sqr, var * 1e-5))
    largeness = np.log(scales) / np.log(scales[-1])
    epochs = np.arange(sqr.shape[1])

    def fitted(knots: list[int]) -> Any:
        hats = np.array([np.interp(epochs, knots, unit) for unit in np.eye(len(knots))])

        def errors(terms: Any) -> Any:
            small, large = terms.reshape(2, -1) @ hats
            noise = np.exp(small + (large - small) * largeness)
            # Small batches hardly feel the noise scale, but a job predicts large ones from it.
            gains = np.log((noise + 1) / (noise / scales + 1)) - actual
            return np.concatenate([gains, 0.02 * (np.log(noise) - logs)]).ravel()

        return least_squares(errors, np.tile(logs.mean(axis=0)[knots], 2), method="lm", ftol=1e-4)

    knots = [0, int(epochs[-1])]
    while len(knots) < min(KNOTS, len(epochs)):
        trials = [sorted([*knots, epoch]) for epoch in range(len(epochs)) if epoch not in knots]
        knots = min(trials, key=lambda trial: fitted(trial).cost)
    small, large = fitted(knots).x.reshape(2, -1)
    return {"epochs": knots, "initial_batch": rounded(small), "max_batch": rounded(large)}


def refit(profiles: Path) -> None:
    lines = [line for line in catalogue.PATH.read_text().splitlines() if line.startswith("#")]
    lines.append("format = 1")
    for name, entry in catalogue.entries().items():
        profile = read_profile(profiles / name)
        entry["epochs"] = len(profile.epoch_ends)
        entry["epoch_steps"] = round(profile.epoch_ends[-1] / entry["epochs"], 2)
        entry["limits"] = {key: value for key, value in profile.limits._asdict().items() if value}
        entry["step_time"] = fit_step_time(measured_steps(profiles / name))
        entry["noise"] = fit_noise(profile)
        lines += ["", f"[applications.{name}]"]
        for key, value in sorted(entry.items()):
            if isinstance(value, dict):
                lines += [f"{key}.{inner} = {each}" for inner, each in value.items()]
            else:
                lines.append(f"{key} = {value}")
    catalogue.PATH.write_text("\n".join(lines) + "\n")


def rms(ratios: list[float]) -> str:
    return f"{math.sqrt(sum(math.log(ratio) ** 2 for ratio in ratios) / len(ratios)):.1%}"


def comparison(name: str, profiles: Path) -> list[object]:
    profile, model = read_profile(profiles / name), catalogue.built_in(name)
    steps = measured_steps(profiles / name)
    initial, *larger = profile.known_curves
    gains = [
        gain(*model.gradients(batch, epoch), batch / initial)
        / gain(*profile.gradients(batch, epoch), batch / initial)
        for batch in larger
        for epoch in range(len(profile.epoch_ends))
    ]
    times = [model.timing(counts, batch).step / step for counts, batch, step, _ in steps]
    return [name, len(steps), rms(times), rms(gains)]


def main() -> None:
    profiles = data_folder() / "pollux" / "profiles"
    if "--refit" in sys.argv:
        refit(profiles)
    rows = (comparison(name, profiles) for name in catalogue.entries())
    print_table(["Application", "Measured steps", "Step time error", "Gain error"], rows)


if __name__ == "__main__":
    main()
