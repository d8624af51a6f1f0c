"""`sweep`, `compare` and `report` for Python, which give DataFrames."""

import os
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from emulator.analysis.compare.render import as_table
from emulator.analysis.compare.rows import records_of
from emulator.analysis.frames import ComparisonFrame, chart_frame, sweep_frame
from emulator.analysis.metrics import Metrics, checked_metrics
from emulator.analysis.results import Result
from emulator.analysis.sources import Sources
from emulator.analysis.sweep.axes import checked_axes, seed_list
from emulator.analysis.sweep.folder import REPORT
from emulator.analysis.sweep.given import PolicyChoice, named_policies
from emulator.analysis.sweep.grid import Grid
from emulator.analysis.sweep.pool import chosen_workers
from emulator.analysis.sweep.sweep import DEFAULT_SEEDS, Sweep
from emulator.analysis.writing import write
from emulator.config.loading import Overrides, ParamsSource, parse_overrides
from emulator.outputs.folder import new_log_folder
from emulator.runtime.setup import load_params
from emulator.support.errors import InputError
from emulator.traces.frames import frame_csv, read_frame

PathLike = str | os.PathLike[str]
Runs = PathLike | Result | pd.DataFrame | Sequence[PathLike | Result]
Policies = Iterable[PolicyChoice] | Mapping[str, PolicyChoice]

_POLICY = "scheduler.policy"


def sweep(
    params: ParamsSource,
    overrides: Overrides = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    policies: Policies | None = None,
    seeds: int | Iterable[int] | None = None,
    metrics: Metrics | None = None,
    find: str | Sequence[str] = (),
    workload: pd.DataFrame | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> pd.DataFrame:
    """Run every combination, as the command does, into `out` or a new folder under `logs/`.

    `vary` has the values of each dotted key. `policies` are names, classes or instances, or a dict
    of them by the names to show. `seeds` is how many, or which. `metrics` maps names to functions
    of a `Result`.

    The frame is `results.csv`: a row for each run. Its `attrs` have the `folder`, and the
    `findings` of `find`. A run that fails is a row with an `error`, and gives a warning.
    """
    choices = _Choices(vary, policies, seeds, workload, out, workers, dask)
    done = choices.run(params, overrides, metrics, [find] if isinstance(find, str) else find)
    for warning in done.warnings():
        warnings.warn(warning, stacklevel=2)
    return sweep_frame(done.folder.path)


def compare(
    source: Runs | ParamsSource,
    overrides: Overrides = None,
    *,
    policies: Policies | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] | None = None,
    metrics: Metrics | None = None,
    what_if: Overrides = None,
    figures: Sequence[str] = (),
    baseline: str | None = None,
    labels: Mapping[str, str] | None = None,
    by: str | None = None,
    workload: pd.DataFrame | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> ComparisonFrame:
    """Compare policies within each workload, with confidence intervals.

    `source` is a sweep's frame (or some of its rows), its folder, or runs. With `policies`, `vary`
    or `what_if` it is params, which are swept first as by `sweep`. `what_if` has changes to measure
    against the params as they are. `labels` has names to show for policies, keys and figures. `by`
    adds figures for each value of a column of `jobs.csv`.

    The frame has a row for each figure, workload and policy.
    """
    figures = [figures] if isinstance(figures, str) else figures
    if policies is None and vary is None and what_if is None:
        if any(each is not None for each in (overrides, seeds, workload, out, workers, dask)):
            raise InputError("compare: to make new runs, give params with policies or vary")
        sources = _opened(source, metrics)
    else:
        if not isinstance(source, str | Path | Mapping):
            raise InputError("compare: policies and vary make new runs, so give params")
        count = DEFAULT_SEEDS if seeds is None and "seed" not in (vary or ()) else seeds
        choices = _Choices(vary, policies, count, workload, out, workers, dask, what_if)
        done = choices.run(source, overrides, metrics, figures=figures)
        done.check_none_failed()
        sources = Sources.open([done.folder.path])
        sources.warnings += done.seed_warnings() if seeds is not None else []
    evaluation = sources.evaluation(figures, baseline, labels, by)
    frame = ComparisonFrame(records_of(evaluation))
    frame.table = as_table(evaluation)
    for warning in (*sources.warnings, *evaluation.warnings):
        warnings.warn(warning, stacklevel=2)
        frame.table.notes.append(warning)
    return frame


def report(
    source: Runs,
    *,
    out: PathLike | None = None,
    figures: PathLike | None = None,
    format: Literal["svg", "pdf"] = "svg",
    labels: Mapping[str, str] | None = None,
    metrics: Metrics | None = None,
) -> pd.DataFrame:
    """Write the report on runs or on a sweep, and each chart as a file in the folder `figures`.

    The frame has a row for each point of each chart. Its `attrs` have the `report`'s path, and
    under `files` that of each chart by its key.
    """
    from emulator.analysis.report.publishing import page_of, publish

    if format not in ("svg", "pdf"):
        raise InputError(f'format: should be "svg" or "pdf", not {format!r}')
    sources = _opened(source, metrics)
    folder = _single_folder(source)
    page = page_of(sources, folder, labels)
    path = (folder or Path()) / REPORT if out is None else Path(out)
    files = publish(page, path, None if figures is None else Path(figures), format)
    for warning in page.warnings:
        warnings.warn(warning, stacklevel=2)
    frame = chart_frame(page.charts)
    frame.attrs = {"report": str(path), "files": {key: str(file) for key, file in files.items()}}
    return frame


def _single_folder(source: Runs) -> Path | None:
    if isinstance(source, pd.DataFrame):
        return Path(source.attrs["folder"])
    paths = _paths(source)
    return paths[0] if len(paths) == 1 and paths[0].is_dir() else None


def _paths(source: Any) -> list[Path]:
    items: list[Any] = (
        [source] if isinstance(source, str | os.PathLike | Result | Mapping) else list(source)
    )
    if not all(isinstance(item, str | os.PathLike | Result) for item in items):
        raise InputError("give runs or a sweep; to make new runs, give params with policies")
    return [item.path if isinstance(item, Result) else Path(item) for item in items]


def _opened(source: Any, metrics: Metrics | None) -> Sources:
    checked = checked_metrics(metrics)
    if not isinstance(source, pd.DataFrame):
        return Sources.open(_paths(source), checked)
    if "folder" not in source.attrs or "run" not in source:
        raise InputError("this DataFrame is not one that emulator.sweep or emulator.load gave")
    sources = Sources()
    sources.add_sweep(Path(source.attrs["folder"]), set(source["run"]))
    sources.add_metrics(checked)
    return sources


@dataclass
class _Choices:
    """The arguments that `sweep` and `compare` share."""

    vary: Mapping[str, Iterable[Any]] | None
    policies: Policies | None
    seeds: int | Iterable[int] | None
    workload: pd.DataFrame | None
    out: PathLike | None
    workers: int | None
    dask: str | None
    what_if: Overrides = None

    def run(
        self,
        params: ParamsSource,
        overrides: Overrides,
        metrics: Metrics | None,
        find: Sequence[str] = (),
        figures: Sequence[str] = (),
    ) -> Sweep:
        from emulator.analysis.report.sweep_page import write_sweep_report

        fixed, vary, checked = (
            parse_overrides(overrides),
            dict(self.vary or {}),
            checked_metrics(metrics),
        )
        if self.policies is not None and _POLICY in vary:
            raise InputError(f"policies: {_POLICY} is already varied by vary")
        policies = vary.pop(_POLICY, ()) if self.policies is None else self.policies
        names, given, labels = named_policies(policies)
        axes = checked_axes({_POLICY: names, **vary} if names else vary)
        if self.seeds is not None:
            if "seed" in axes:
                raise InputError("seeds: the seed is already varied by vary")
            axes |= checked_axes({"seed": seed_list(params, fixed, self.seeds)})
        if not axes and not find:
            raise InputError("sweep: give vary, policies, seeds or find")
        if self.workload is not None:
            read_frame(self.workload, load_params(params, fixed))
        out = new_log_folder("sweep") if self.out is None else Path(self.out)
        try:
            if self.workload is not None:
                fixed["workload.trace"] = _stored(self.workload, out)
            grid = Grid(params, fixed, axes, "vary", given, parse_overrides(self.what_if))
            done = Sweep(grid, out, find, checked, labels)
            done.check_figures(figures, "figures")
            workers = chosen_workers(self.workers, self.dask)
        except InputError:
            if self.out is None:
                shutil.rmtree(out)  # It was made just now, and holds no run.
            raise
        done.run(workers)
        write_sweep_report(out)
        return done


def _stored(jobs: pd.DataFrame, out: Path) -> str:
    """Keep the jobs in the sweep's folder, under a name that tells their content."""
    content = frame_csv(jobs)
    path = out.absolute() / f"workload-{sha256(content).hexdigest()[:12]}.csv"
    write(path, content)
    return str(path)
