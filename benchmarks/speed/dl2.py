"""DL2's five baselines on a small and a large trace, with the measured profiles.

Each figure is the CPU time of the whole `emulator run` process, scaled as `measure.py` says.
The targets are 1.5 s and 4 s.
"""

from benchmarks.measure import data_folder, measure_run, print_table

POLICIES = ("dl2-drf", "dl2-fifo", "dl2-srtf", "dl2-tetris", "dl2-optimus")
TRACES = {"small-001": 96, "large-001": 500}


def main() -> None:
    folder = data_folder() / "dl2"

    def seconds(policy: str, trace: str) -> str:
        overrides = {
            "workload.trace": folder / "traces" / f"{trace}.csv",
            "workload.profiles": folder / "config_speed.txt",
            "cluster.nodes": TRACES[trace],
            "scheduler.policy": policy,
        }
        return f"{measure_run('dl2', overrides)[0].scaled:.2f}"

    print_table(
        ["Policy", *(f"{trace}, scaled CPU s" for trace in TRACES)],
        ([f"`{policy}`", *(seconds(policy, trace) for trace in TRACES)] for policy in POLICIES),
    )


if __name__ == "__main__":
    main()
