"""A sweep from start to end: which points to run, and what came of them."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from emulator.analysis.compare.comparison import Contender
from emulator.analysis.compare.grouping import configurations, replicates
from emulator.analysis.labels import shown
from emulator.analysis.measures import figures_of
from emulator.analysis.metrics import Metric, MetricError, check_names, described, values_of
from emulator.analysis.naming import Naming
from emulator.analysis.reading import flatten
from emulator.analysis.sweep.axes import product
from emulator.analysis.sweep.folder import PointResult, SweepAbout, SweepFolder
from emulator.analysis.sweep.grid import Grid
from emulator.analysis.sweep.pool import Task, Workers
from emulator.analysis.sweep.search import Search, Target, smallest
from emulator.config.cluster import MOST_NODES
from emulator.runtime.emulation import Emulation
from emulator.runtime.setup import load_params
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError, excerpt, suggest
from emulator.support.units import plural

DEFAULT_SEEDS = 10
_SIZE_KEY = re.compile(r"cluster\.(groups\.\d+\.)?nodes")
_GROWTH = 16
"""With no sizes given, a search goes up to this many times the params' own."""

OnProgress = Callable[[int, int, PointResult | None], None]
"""Takes the points done, the points known so far, and the row that has just been made."""


class Sweep:
    def __init__(
        self,
        grid: Grid,
        out: Path,
        targets: Sequence[str] = (),
        metrics: Mapping[str, Metric] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """Checks everything, and writes nothing."""
        self._grid, self._metrics = grid, metrics or {}
        self.naming = Naming(labels or {}, described(self._metrics))
        self._targets = [Target.parse(text, self.naming) for text in targets]
        if targets:
            self._prepare_search()
        else:
            grid.check(product(grid.axes))
        check_names(self._metrics, self._known_figures if metrics else ())
        self.folder = SweepFolder(out, grid)
        self.rows: list[PointResult] = []
        self.findings: list[str] = []
        self.reused = 0
        self.found_all = True

    def check_figures(self, keys: Sequence[str], flag: str) -> None:
        unknown = [k for k in keys if not k.startswith("counters.") and k not in self._metrics]
        for key in unknown:
            if (known := self._known_figures) and key not in known:
                hint = suggest(key, [*known, *self._metrics])
                raise InputError(f"{flag}: the summary has no {excerpt(key)}; {hint}")

    @cached_property
    def _known_figures(self) -> dict[str, float | None]:
        """Which figures there are depends on the job kinds, so ask a run that stops at once."""
        point = self._grid.sample
        policy = copy.deepcopy(point.policy.policy) if point.policy else None
        try:
            return figures_of(
                Emulation(point.tables, {"clock.until": 1e-9}, policy=policy).finish()
            )
        except (InputError, RunError):
            return {}  # the points will say why

    def run(self, workers: Workers, on_progress: OnProgress = lambda *_: None) -> None:
        """`results.csv` has the rows so far even if this is interrupted."""
        self._workers, self._on_progress = workers, on_progress
        with closing(workers), self.folder.claimed():
            try:
                if self._targets:
                    self._search()
                else:
                    self._evaluate(product(self._grid.axes))
            finally:
                workers.close()
                axes = self._grid.axes
                ranks = {key: {repr(v): n for n, v in enumerate(axes[key])} for key in axes}
                self.rows.sort(key=lambda row: [ranks[k][repr(row.values[k])] for k in axes])
                about = SweepAbout(
                    [target.key for target in self._targets],
                    self.findings,
                    list(self.naming.metrics.values()),
                    dict(self.naming.labels),
                    list(self._grid.what_if),
                )
                self.folder.write_results(self.rows, about)

    def check_none_failed(self) -> None:
        if failed := [row for row in self.rows if row.error]:
            raise RunError(
                f"{plural(len(failed), 'run')} failed, so nothing is compared; the first was"
                f" {failed[0].failure}"
            )

    def warnings(self) -> list[str]:
        """Of runs that failed, and of seeds that give fewer replicates than they seem to."""
        found = [f"A run failed: {row.failure}" for row in self.rows if row.error][:1]
        return found + self.seed_warnings()

    def seed_warnings(self) -> list[str]:
        runs = [row.result(self.folder.path) for row in self.rows if not row.error]
        seeded = [group for group in configurations(runs) if len(group) > 1]
        if "seed" not in self._grid.axes or not seeded:
            return []
        if not any(Contender("", group).varies(list(self._metrics)) for group in seeded):
            return [
                "The seed changes nothing here, so the seeds repeat one run. For replicates of a"
                " trace, set trace.window or give workload.trace several files."
            ]
        fewest = min(seeded, key=lambda group: len(replicates(group)) - len(group))
        if (count := len(replicates(fewest))) < len(fewest):
            return [
                f"The windows or files of {len(fewest)} seeds overlap, and count as"
                f" {plural(count, 'replicate')}."
            ]
        return []

    def _evaluate(self, combinations: list[Data]) -> None:
        total, missing = len(self.rows) + len(combinations), []
        for point in map(self._grid.point, combinations):
            if point.error:
                self.rows.append(PointResult(point.values, "", {}, point.error))
                self._on_progress(len(self.rows), total, self.rows[-1])
            elif row := self.folder.finished(point):
                self.rows.append(row)
                self.reused += 1
            else:
                missing.append(point)
        self._on_progress(len(self.rows), total, None)
        tasks = [
            Task(
                point.tables,
                self.folder.draft(point),
                point.files,
                point.policy.pickled if point.policy else None,
            )
            for point in missing
        ]
        for index, error in self._workers.run(tasks):
            self.rows.append(self.folder.adopt(missing[index], error))
            self._on_progress(len(self.rows), total, self.rows[-1])
        self._measure(self.rows[-len(combinations) :])

    def _measure(self, rows: Sequence[PointResult]) -> None:
        """Only once the runs are in their folders, so that a failing metric costs none of them."""
        try:
            for row in rows:
                if self._metrics and not row.error:
                    row.metrics = values_of(self._metrics, row.result(self.folder.path))
        except MetricError as error:
            kept = f"The runs are kept in {self.folder.path}, and a sweep into it reuses them."
            raise MetricError(f"{error}\n{kept}") from None

    def _prepare_search(self) -> None:
        grid, axes = self._grid, self._grid.axes
        self._key = key = next(filter(_SIZE_KEY.fullmatch, axes), "cluster.nodes")
        first = {name: values[0] for name, values in axes.items() if name != key}
        given = axes.pop(key, [])
        if any(type(size) is not int for size in given):
            raise InputError(f"--vary {key}: --find needs whole numbers of nodes")
        grid.check(product(axes | ({key: [min(given), max(given)]} if given else {})))
        tables = grid.sample.tables
        if key not in flatten(tables, lists=True):
            raise InputError(
                "the cluster has groups, so --find needs the one to size,"
                " as in --vary cluster.groups.0.nodes=1..64"
            )
        try:
            own = load_params(grid.source, grid.overrides | first).resolved()
        except InputError:
            own = tables
        self._start = flatten(own, lists=True).get(key, 1)
        most = tables["cluster"].get("max_nodes") or min(MOST_NODES, _GROWTH * self._start)
        axes[key] = sorted(given) or list(range(1, most + 1))
        self.check_figures([target.key for target in self._targets], "--find")

    def _search(self) -> None:
        """The searches go in step, so that each round keeps the workers busy."""
        axes, key = self._grid.axes, self._key
        seeds = product({name: axes[name] for name in axes if name == "seed"})
        cases = product({name: axes[name] for name in axes if name not in (key, "seed")})
        searches: list[Search] = [smallest(axes[key], self._start, self._targets) for _ in cases]
        asked = {index: next(search) for index, search in enumerate(searches)}
        answers: dict[int, int | None] = {}
        while asked:
            self._evaluate([cases[n] | seed | {key: asked[n]} for n in asked for seed in seeds])
            for index, size in list(asked.items()):
                try:
                    asked[index] = searches[index].send(self._rows_at(cases[index], size))
                except StopIteration as stop:
                    answers[index] = stop.value
                    del asked[index]
        self.found_all = None not in answers.values()
        self.findings = [self._finding(case, answers[n]) for n, case in enumerate(cases)]

    def _rows_at(self, case: Data, size: int) -> list[PointResult]:
        wanted = (case | {self._key: size}).items()
        return [row for row in self.rows if all(row.values[k] == value for k, value in wanted)]

    def _finding(self, case: Data, size: int | None) -> str:
        sizes = self._grid.axes[self._key]
        goal = " and ".join(map(str, self._targets))
        if case:
            goal += f" with {', '.join(f'{key}={shown(value)}' for key, value in case.items())}"
        if size is None:
            return f"No size tried meets {goal}: {self._reached(case, sizes[-1])}."
        below = sizes[: sizes.index(size)][-1:]
        evidence = "; ".join(self._reached(case, each) for each in (size, *below))
        return f"The smallest cluster for {goal} has {plural(size, 'node')}: {evidence}."

    def _reached(self, case: Data, size: int) -> str:
        rows = self._rows_at(case, size)
        if any(row.error for row in rows):
            return f"at {size} the run failed"
        values = " and ".join(t.figure.show(t.value(rows)) for t in self._targets)
        rejected = max(row.summary["rejected"] for row in rows)
        return f"{values} at {size}" + f", rejecting {plural(rejected, 'job')}" * bool(rejected)
