"""The policy `slurm` on a week of Buffalo's 217-node cluster: 19,579 jobs, checkpoints on."""

from benchmarks.measure import data_folder, measure_run, print_table


def main() -> None:
    cost, summary = measure_run("slurm", {"slurm.site": data_folder() / "slurm" / "buffalo-week"})
    row = [
        f"{summary['jobs']:,}",
        f"{summary['makespan'] / 86400:.1f}",
        f"{cost.scaled:.1f}",
        f"{cost.mib:.0f}",
        f"{summary['makespan'] / cost.scaled:,.0f}",
    ]
    print_table(["Jobs", "Emulated days", "CPU s", "MiB", "Times real time"], [row])
