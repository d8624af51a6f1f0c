"""How closely the built-in step times for each type of GPU follow Sia's profiles.

Errors are root mean squares of log ratios, over every measured row. With `--refit`, the
coefficients are first fitted again as in `elastic_catalogue`, and `catalogue_types.toml` is
rewritten.
"""

import sys
from pathlib import Path

from benchmarks.measure import data_folder, print_table
from benchmarks.results.elastic_catalogue import fit_step_time, measured_steps, rms
from emulator.jobs.elastic import catalogue

TYPES = ("dgx-ext", "rtx")
HEADER = """\
# Step times of the applications in catalogue.toml on two more types of GPU, which Jayaram
# Subramanya et al. measured for Sia (SOSP 2023): dgx-ext is the A100, and rtx the RTX 2080 Ti.
# Fitted by benchmarks/results/sia_catalogue.py; catalogue.py gives the formulas.
format = 1
"""


def refit(profiles: Path) -> None:
    lines = []
    for name in catalogue.entries():
        for gpu_type in TYPES:
            steps = measured_steps(profiles / name, f"-{gpu_type}.csv")
            entry = fit_step_time(steps)
            nodes = max(len(counts) for counts, *_ in steps)
            entry["fitted_on"] = [nodes, max(max(counts) for counts, *_ in steps)]
            # What was not measured is taken to be like the largest span that was.
            if nodes == 2:
                entry["more_nodes"] = [*entry["two_nodes"], 0.0]
                entry["overlap"][2] = entry["overlap"][1]
            elif nodes == 3:
                entry["more_nodes"][2] = 0.0
            lines += ["", f"[applications.{name}.{gpu_type}]"]
            lines += [f"{key} = {value}" for key, value in entry.items()]
    catalogue.TYPES_PATH.write_text(HEADER + "\n".join(lines) + "\n")


def error(profiles: Path, name: str, gpu_type: str) -> str:
    model, steps = (
        catalogue.on_type(name, gpu_type),
        measured_steps(profiles / name, f"-{gpu_type}.csv"),
    )
    return rms([model.timing(counts, batch).step / step for counts, batch, step, _ in steps])


def main() -> None:
    profiles = data_folder() / "sia" / "profiles"
    if "--refit" in sys.argv:
        refit(profiles)
    rows = (
        [name, *(error(profiles, name, each) for each in TYPES)] for name in catalogue.entries()
    )
    print_table(["Application", *TYPES], rows)


if __name__ == "__main__":
    main()
