"""How closely the built-in rates of rigid models follow Gavel's table.

The error is the root mean square of log ratios, over the entries above 0. With `--refit`, each
model's rate on each type is first fitted again as a power of its GPUs, and `catalogue.toml` is
rewritten.
"""

import math
import sys

from benchmarks.measure import data_folder, print_table
from emulator.jobs.rigid.throughputs import CATALOGUE, Throughputs, built_in, read_table

TYPES = ["v100", "p100", "k80"]
HEADER = f"""\
# Steps a second of the models that Narayanan et al. measured for Gavel (OSDI 2020), fitted by
# benchmarks/results/gavel_catalogue.py. On 1, 2, 4 or 8 GPUs of each type, a model does
# one_gpu * GPUs ^ scaling. One with no `scaling` was measured on one GPU only.
format = 1
types = {TYPES}

[models]
"""


def power(sizes: dict[int, dict[str, float]], gpu_type: str) -> float:
    """By least squares on the logarithms, through the rate on one GPU."""
    one = sizes[1][gpu_type]
    points = [
        (math.log(gpus), math.log(rates[gpu_type] / one))
        for gpus, rates in sizes.items()
        if gpus > 1 and one and rates[gpu_type]
    ]
    return round(sum(x * y for x, y in points) / sum(x * x for x, _ in points), 2) if points else 0


def refit(table: Throughputs) -> None:
    lines = []
    for model, sizes in sorted(table.rates.items()):
        entry = f"one_gpu = {[float(f'{sizes[1][name]:.3g}') for name in TYPES]}"
        if len(sizes) > 1:
            entry += f", scaling = {[power(sizes, name) for name in TYPES]}"
        lines.append(f'"{model}" = {{ {entry} }}\n')
    CATALOGUE.write_text(HEADER + "".join(lines))


def comparison(table: Throughputs, gpus: int) -> list[object]:
    errors = [
        math.log(built_in().rates[model][gpus][name] / rate)
        for model, sizes in table.rates.items()
        for name, rate in sizes.get(gpus, {}).items()
        if rate and sizes[1][name]
    ]
    return [gpus, len(errors), f"{math.sqrt(sum(e * e for e in errors) / len(errors)):.1%}"]


def main() -> None:
    table = read_table(data_folder() / "gavel" / "physical_cluster_throughputs.json")
    if "--refit" in sys.argv:
        refit(table)
    print_table(["GPUs", "Entries", "Error"], (comparison(table, gpus) for gpus in (1, 2, 4, 8)))


if __name__ == "__main__":
    main()
