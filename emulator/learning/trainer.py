"""Taking a learner through its stages: validation, checkpoints, and the test at the end."""

import json
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tomli_w
import torch

from emulator.config.schema import Params
from emulator.config.train import TrainParams
from emulator.config.validation import validate
from emulator.learning import folder as files
from emulator.learning.checkpoint import (
    learner_state,
    read_checkpoint,
    restore_learner,
    write_checkpoint,
)
from emulator.learning.curve import curve_csv, curve_png
from emulator.learning.evaluation import with_policy
from emulator.learning.learner import Learner, Stage
from emulator.learning.seeds import held_out_seeds, training_seed, validation_seeds
from emulator.learning.workers import Workers
from emulator.outputs.files import write_atomically
from emulator.outputs.folder import PARAMS
from emulator.runtime.setup import Setup, with_defaults
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError, excerpt
from emulator.support.signals import stop_signals
from emulator.support.streams import derive_seed
from emulator.version import VERSION

RESULT_FORMAT = 1
_CHECKPOINT_SECONDS = 30.0


@dataclass
class Position:
    """How far a training has come."""

    stage: int = 0
    round: int = 0
    rows: list[Data] = field(default_factory=list)
    """The learning curve."""
    chosen: dict[str, Data] = field(default_factory=dict)
    """Each stage's best round so far, and its score."""
    best: Data | None = None
    """The learner's state at the present stage's best round."""


class Trainer:
    def __init__(self, params: Params, out: Path, cls: type[Learner] | None = None) -> None:
        """Checks the inputs and writes nothing. `cls` takes the place of the policy's learner."""
        if cls is None:
            params = _with_learned_policy(params)
            cls = params.registry.learners[params.scheduler.policy]
        self.params, self.out, self.table = params, out, params.section(TrainParams)
        options = validate(cls.Options, self.table.options, params.origin, "train.options")
        setup = Setup.of(params)
        assert setup.policy_class is not None
        validate(
            setup.policy_class.Options, params.scheduler.options, params.origin, "scheduler.options"
        )
        self.notes: list[str] = []
        if params.workload.traces or setup.workload.window:
            self.notes.append("all seeds draw from the same traces, so the test is not held out")
        elif params.workload.trace is not None:
            self.notes.append("every seed replays the one trace, so the test is not held out")
        if "model" in params.scheduler.options:
            self.notes.append("training starts afresh, and not from scheduler.options.model")
        self._tables = params.resolved()
        self._tables["train"] = self.table.model_dump()
        self._tables["train"]["options"] = options.model_dump(exclude_none=True)
        # More threads would gain nothing on networks this small, and add in varying order.
        torch.set_num_threads(1)
        torch.manual_seed(derive_seed(params.seed, "torch"))
        self.learner = cls(params, options, Workers(self.table.workers))
        self.stages = [stage for stage in self.learner.stages() if stage.rounds]
        self.position = Position()
        self._saved_at = 0.0
        self.resumed = files.holds_checkpoint(out, (stage.name for stage in self.stages))
        if self.resumed:
            self._resume()

    @property
    def rounds(self) -> int:
        return sum(stage.rounds for stage in self.stages)

    @property
    def rounds_done(self) -> int:
        at = self.position
        return sum(stage.rounds for stage in self.stages[: at.stage]) + at.round

    def run(self, on_round: Callable[[Data], None] = lambda row: None) -> Data:
        """Train to the end, and return what `training.json` holds.

        Ctrl-C lets the round end, saves, and then raises `KeyboardInterrupt`.
        """
        with files.claimed(self.out), closing(self.learner.workers), _held_interrupt() as asked:
            if not self.resumed:
                self._save()
            write_atomically(self.out / PARAMS, tomli_w.dumps(self._tables).encode())
            try:
                while self.position.stage < len(self.stages):
                    on_round(self._round())
                    if asked.is_set():
                        self._save()
                        raise KeyboardInterrupt
            finally:
                if self.position.rows:
                    picture = curve_png(self.position.rows, self.stages)
                    write_atomically(self.out / files.CURVE_PICTURE, picture)
            return self._test()

    def _round(self) -> Data:
        at, learner = self.position, self.learner
        stage = self.stages[at.stage]
        if stage.validate_start and stage.name not in at.chosen:
            at.rows.append({"stage": stage.name, "round": 0, "episodes": learner.episodes})
            self._validate(stage, at.rows[-1])
        figures = {name: float(value) for name, value in learner.learn(stage, at.round).items()}
        at.round += 1
        for name, value in figures.items():
            if not math.isfinite(value):
                raise self._diverged(stage, f"{name} became {value}")
        row: Data = {"stage": stage.name, "round": at.round, "episodes": learner.episodes}
        row |= figures
        if not all(np.isfinite(array).all() for array in learner.model().arrays.values()):
            raise self._diverged(stage, "a weight stopped being finite")
        at.rows.append(row)
        if at.round == stage.rounds or at.round % stage.validate_every == 0:
            self._validate(stage, row)
        if at.round == stage.rounds:
            assert at.best is not None
            restore_learner(learner, at.best)
            learner.episodes = row["episodes"]
            at.stage, at.round, at.best = at.stage + 1, 0, None
        if "validation" in row or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            self._save()
        return row

    def _validate(self, stage: Stage, row: Data) -> None:
        at = self.position
        score = self._score(stage, validation_seeds(self.table.validation_seeds))
        row["validation"] = score
        if stage.name not in at.chosen or score < at.chosen[stage.name]["validation"]:
            at.chosen[stage.name] = {"round": at.round, "metric": stage.metric, "validation": score}
            at.best = learner_state(self.learner)
            self._write_model(files.stage_model(stage.name))

    def _score(self, stage: Stage, seeds: range) -> float:
        self._write_model(files.CANDIDATE)
        score = float(self.learner.score(stage, self.out / files.CANDIDATE, seeds))
        if not math.isfinite(score):
            raise self._diverged(stage, f"{stage.metric} became {score}")
        return score

    def _test(self) -> Data:
        last, seeds = self.stages[-1], held_out_seeds(self.table.test_seeds)
        test = {last.metric: self._score(last, seeds), **self.learner.report(seeds)}
        self._write_model(files.MODEL, test=test)
        result = {"format": RESULT_FORMAT, **self._history(), "test": test, "notes": self.notes}
        write_atomically(self.out / files.RESULT, json.dumps(result, indent=2).encode() + b"\n")
        return result

    def _history(self) -> Data:
        def span(first: int, count: int) -> Data:
            return {"first": first, "count": count}

        table = self.table
        return {
            "version": VERSION,
            "params": _without_folders(self._decisive_tables()),
            "seeds": {
                "training": span(training_seed(self.params.seed, 0), self.learner.episodes),
                "validation": span(validation_seeds(1)[0], table.validation_seeds),
                "test": span(held_out_seeds(1)[0], table.test_seeds),
            },
            "chosen": self.position.chosen,
        }

    def _decisive_tables(self) -> Data:
        """The params, less what has no bearing on the model."""
        train = {key: value for key, value in self._tables["train"].items() if key != "workers"}
        return {**self._tables, "train": train}

    def _write_model(self, name: str, **more: Data) -> None:
        model = self.learner.model()
        model.trained = {**model.trained, **self._history(), **more}
        write_atomically(self.out / name, model.to_bytes())

    def _save(self) -> None:
        state = {
            "params": self._decisive_tables(),
            "position": vars(self.position),
            "learner": learner_state(self.learner),
        }
        made_for = {"policy": self.params.scheduler.policy}
        write_checkpoint(self.out / files.CHECKPOINT, made_for, state)
        write_atomically(self.out / files.CURVE_TABLE, curve_csv(self.position.rows))
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        path = self.out / files.CHECKPOINT
        state = read_checkpoint(path)
        try:
            stored = with_defaults(state["params"], self._tables)
            stored["train"] = state["params"]["train"]
            then, now = dict(_flat(stored)), dict(_flat(self._decisive_tables()))
            for key in ("scheduler.policy", *then, *now):
                if then.get(key) != now.get(key):
                    raise InputError(
                        f"{self.out}: the folder holds a training with {key} ="
                        f" {excerpt(then.get(key))}, not {excerpt(now.get(key))}; choose another,"
                        f" or resume that one from {self.out / PARAMS}"
                    )
            self.position = Position(**state["position"])
            restore_learner(self.learner, state["learner"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, RuntimeError, AttributeError):
            raise InputError(f"{path}: the checkpoint does not fit this learner") from None

    def _diverged(self, stage: Stage, cause: str) -> RunError:
        kept = [self.out / files.CHECKPOINT]
        kept += [self.out / files.stage_model(name) for name in self.position.chosen][-1:]
        return RunError(
            f"training stopped in round {self.position.round} of {stage.name}: {cause}."
            f" The last good state is kept in {' and '.join(map(str, kept))};"
            " a lower learning rate may help"
        )


def _with_learned_policy(params: Params) -> Params:
    """A file that names a baseline stands for the learned policy of its jobs, if there is one."""
    name, known = params.scheduler.policy, sorted(params.registry.learners)
    if name in known:
        return params
    kinds = set(Setup.of(params).workload.kinds)
    able = [each for each in known if kinds <= set(params.registry.policies[each].kinds or kinds)]
    if len(able) == 1 and "scheduler.policy" not in params.origin.overridden_keys:
        return with_policy(params, able[0], {})
    raise params.error(
        "scheduler.policy",
        f"{excerpt(name)} has no model to train; these have: {', '.join(able or known)}",
    )


@contextmanager
def _held_interrupt() -> Iterator[threading.Event]:
    """The first signal to stop only sets the event. A second one interrupts as usual."""
    asked = threading.Event()

    def note(number: int, frame: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = stop_signals() if in_main else []
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _flat(tables: Data, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _without_folders(tables: Data) -> Data:
    """A model travels, and should not depend on or tell of where its inputs lay."""
    return {
        key: _without_folders(value)
        if isinstance(value, dict)
        else (Path(value).name if isinstance(value, str) and value.startswith("/") else value)
        for key, value in tables.items()
    }
