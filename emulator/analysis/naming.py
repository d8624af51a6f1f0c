"""What policies, keys and figures are called in tables and charts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from emulator.analysis.labels import short_key, shown
from emulator.analysis.measures import Measure, measure
from emulator.support.data import Data

_AXIS = re.compile(r"(.*?)( \([^()]*\))?", re.DOTALL)


@dataclass(frozen=True)
class Naming:
    labels: Mapping[str, str] = field(default_factory=dict)
    """The user's text for a policy, a run's label, a dotted key, a figure or an axis."""
    metrics: Mapping[str, Measure] = field(default_factory=dict)
    """The user's own figures."""

    def name(self, text: str) -> str:
        """A run's label is renamed whole, or else by the policy that it begins with."""
        policy, space, rest = text.partition(" ")
        if text in self.labels or (not rest.startswith("(") and "=" not in rest):
            return self.labels.get(text, text)
        return self.labels.get(policy, policy) + space + rest

    def key(self, key: str) -> str:
        return self.labels.get(key, short_key(key))

    def axis(self, label: str) -> str:
        """The unit stays, because it is chosen to suit the values."""
        parts = _AXIS.fullmatch(label)
        assert parts is not None
        return self.labels.get(label) or self.labels.get(parts[1], parts[1]) + (parts[2] or "")

    def measure(self, key: str) -> Measure:
        found = self.metrics.get(key) or measure(key)
        return replace(found, label=self.labels.get(key, found.label))

    def settings(self, each: Sequence[Data]) -> list[str]:
        """A distinct label such as `load=2` for each set of values."""
        texts = [
            " ".join(f"{self.key(k)}={self.name(shown(v))}" for k, v in values.items())
            for values in each
        ]
        texts = [self.labels.get(text, text) for text in texts]
        return [t if texts.count(t) == 1 else f"{t} ({n})" for n, t in enumerate(texts, 1)]
