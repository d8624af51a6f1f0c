"""The policies for shared tasks on `params/metanet.toml`, over ten paired seeds.

The seeds are none of those that the shipped model was trained, chosen or tested on. Only the
selector's decisions depend on the price of effort, so only it runs at both prices.
"""

from collections import Counter
from statistics import fmean, stdev
from typing import Any

from benchmarks.measure import print_table
from emulator import Emulation
from emulator.learning.metanet.accuracy import accuracy
from emulator.learning.metanet.samples import collect
from emulator.policies.shared.learned import SHIPPED_MODEL
from emulator.policies.shared.portfolio import NETWORK_OF, SCHEDULERS
from emulator.runtime.setup import load_params
from emulator.support.models import Model

SEEDS = range(4_000_000, 4_000_010)
PRICES = (0, 5e-5)
SIMPLE = ("random", "least-loaded", "greedy-energy")

Runs = list[dict[str, Any]]


def runs_of(policy: str, price: float = 0) -> Runs:
    overrides = {"scheduler.policy": policy, "shared.effort_price": price}
    summaries = [Emulation("metanet", {**overrides, "seed": seed}).finish() for seed in SEEDS]
    return [summary["counters"] | summary["by_kind"]["shared"] for summary in summaries]


def mean(runs: Runs, key: str) -> float:
    return fmean(run[key] for run in runs)


def priced(runs: Runs, price: float) -> list[float]:
    return [run["cost"] + price * run["effort"] for run in runs]


def policy_row(name: str, runs: Runs, results: dict[str, Runs]) -> list[object]:
    costs = priced(runs, 0)
    wins = sum(a < b for a, b in zip(costs, priced(results["random"], 0), strict=True))
    return [
        name,
        f"{fmean(costs):.3f} ± {stdev(costs) / len(costs) ** 0.5:.3f}",
        f"{mean(runs, 'energy_wh'):.0f}",
        f"{mean(runs, 'avg_response'):.1f}",
        f"{mean(runs, 'missed_share'):.1%}",
        f"{mean(runs, 'effort'):.0f}",
        wins,
        f"{fmean(costs) / mean(results['least-loaded'], 'cost') - 1:+.0%}",
    ]


def selector_row(price: float, runs: Runs, results: dict[str, Runs]) -> list[object]:
    fixed = {name: priced(results[name], price) for name in SCHEDULERS}
    best, own = min(fixed, key=lambda name: fmean(fixed[name])), priced(runs, price)
    gaps = [(a - b) / fmean(fixed[best]) for a, b in zip(own, fixed[best], strict=True)]
    chosen: Counter[str] = Counter()
    for run in runs:
        chosen.update({name: run.get(f"chose_{name.replace('-', '_')}", 0) for name in SCHEDULERS})
    return [
        f"{price:g}",
        f"{fmean(own):.4f}",
        f"{fmean(fixed[best]):.4f} ({best})",
        f"{fmean(gaps):+.1%} ± {stdev(gaps) / len(gaps) ** 0.5:.1%}",
        f"{fmean(map(fmean, fixed.values())):.4f}",
        f"{fmean(priced(results['greedy-energy'], price)):.4f}",
        ", ".join(f"{name} {count / chosen.total():.0%}" for name, count in chosen.most_common(2)),
    ]


def main() -> None:
    results = {name: runs_of(name) for name in (*SIMPLE, *SCHEDULERS)}
    selected = {price: runs_of("metanet", price) for price in PRICES}
    rows = results | {f"metanet, price {price:g}": runs for price, runs in selected.items()}
    header = ["Policy", "J", "Wh", "Response, s", "Missed", "Effort"]
    print_table(
        [*header, "Seeds won against random", "J against least-loaded"],
        (policy_row(name, runs, results) for name, runs in rows.items()),
    )
    print_table(
        ["Price", "metanet", "Best of six", "Gap", "Mean of six", "greedy-energy", "Most chosen"],
        (selector_row(price, runs, results) for price, runs in selected.items()),
    )
    model = Model.load(SHIPPED_MODEL)
    samples = [collect(load_params("metanet", {"seed": seed})) for seed in SEEDS]
    print_table(
        ["Network", "Figure", "Value"],
        (
            [network, figure, f"{value:.3f}"]
            for network in dict.fromkeys(NETWORK_OF.values())
            for figure, value in accuracy(model, network, samples).items()
        ),
    )


if __name__ == "__main__":
    main()
