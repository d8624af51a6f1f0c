"""Opening the runs that a user names, with their metrics and the names to show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from emulator.analysis.compare.evaluation import Evaluation
from emulator.analysis.job_figures import add_group_figures
from emulator.analysis.measures import Measure, default_figures
from emulator.analysis.metrics import Metric, described, values_of
from emulator.analysis.naming import Naming
from emulator.analysis.reading import is_sweep
from emulator.analysis.results import Result, load_run
from emulator.analysis.sweep.folder import read_sweep, stored_metrics
from emulator.support.units import plural


@dataclass
class Sources:
    runs: list[Result] = field(default_factory=list)
    metrics: dict[str, Measure] = field(default_factory=dict)
    """Those that the runs have values for."""
    labels: dict[str, str] = field(default_factory=dict)
    """The names that sweeps were given for their policies."""
    what_if: list[str] = field(default_factory=list)
    """The keys whose change sweeps were asked to measure."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, paths: Sequence[Path], metrics: Mapping[str, Metric] | None = None) -> "Sources":
        """Each run once. A sweep's folder stands for the runs that finished."""
        sources = cls()
        for path in paths:
            if is_sweep(path):
                sources.add_sweep(path)
            else:
                sources.runs.append(load_run(path))
        sources.runs = list({run.path: run for run in sources.runs}.values())
        sources.add_metrics(metrics or {})
        return sources

    def add_sweep(self, path: Path, only: Collection[str] | None = None) -> None:
        """`only` has the names of the run folders to take."""
        sweep, rows = read_sweep(path)
        self.metrics |= stored_metrics(sweep)
        self.labels |= sweep.get("labels", {})
        self.what_if += sweep.get("what_if", [])
        rows = [row for row in rows if only is None or row.run in only]
        if failed := [row for row in rows if row.error or not row.summary]:
            self.warnings.append(f"{plural(len(failed), 'run')} of {path} failed: left out.")
        seen = set()
        for row in rows:
            if row.summary and not row.error:
                run = row.result(path)
                # Varying one policy's option repeats the runs of the policies that lack it.
                if (params := repr(run.params)) not in seen:
                    seen.add(params)
                    self.runs.append(run)

    def add_metrics(self, metrics: Mapping[str, Metric]) -> None:
        for run in self.runs:
            run.figures |= values_of(metrics, run)
        self.metrics |= described(metrics)

    def naming(self, labels: Mapping[str, str] | None) -> Naming:
        return Naming({**self.labels, **(labels or {})}, self.metrics)

    def evaluation(
        self,
        figures: Sequence[str] = (),
        baseline: str | None = None,
        labels: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> Evaluation:
        if by:
            overall = default_figures([run.summary for run in self.runs])[:1]
            figures = [*(figures or [*overall, *self.metrics]), *add_group_figures(self.runs, by)]
        return Evaluation(self.runs, figures, baseline, self.naming(labels), self.what_if)
