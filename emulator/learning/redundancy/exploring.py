"""Choosing actions while training. Nothing here needs torch, so that workers start quickly."""

import math
from dataclasses import dataclass, field
from random import Random

from emulator.policies.redundant.learned import Scorer
from emulator.policies.redundant.states import STATES

Visits = dict[str, list[int]]
"""How often each action was taken in each cell of the state space."""


@dataclass
class Exploration:
    """From scores to an action, with the probability that it had."""

    rule: str
    """`ucb`, `epsilon` (greedy), or `softmax`. The last two take uniform actions at `epsilon`."""
    epsilon: float = 0.0
    ucb_weight: float = 0.0
    visits: Visits = field(default_factory=dict)
    """Those of earlier rounds."""
    new_visits: Visits = field(default_factory=dict)

    def choose(
        self, scorer: Scorer, state: list[float], scores: list[float], random: Random
    ) -> tuple[int, float]:
        if self.rule == "ucb":
            return self._most_promising(cell(scorer, state), scores, scorer.max_extra + 1), 1.0
        best = max(scores)
        if self.rule == "softmax":
            weights = [math.exp(score - best) for score in scores]
        else:
            weights = [float(action == scores.index(best)) for action in range(len(scores))]
        scale, floor = (1 - self.epsilon) / sum(weights), self.epsilon / len(scores)
        chances = [floor + scale * weight for weight in weights]
        (action,) = random.choices(range(len(chances)), chances)
        return action, chances[action]

    def _most_promising(self, name: str, scores: list[float], actions: int) -> int:
        """An untried action, or the one with the highest Q + weight × √(2 ln(visits) / tries)."""
        new = self.new_visits.setdefault(name, [0] * actions)
        tries = [a + b for a, b in zip(new, self.visits.get(name) or [0] * actions, strict=True)]
        if 0 in tries[: len(scores)]:
            action = tries.index(0)
        else:
            doubt = self.ucb_weight * math.sqrt(2 * math.log(sum(tries)))
            bounds = [q + doubt / math.sqrt(n) for q, n in zip(scores, tries, strict=False)]
            action = bounds.index(max(bounds))
        new[action] += 1
        return action


def cell(scorer: Scorer, state: list[float]) -> str:
    """A state in tenths, with sizes standardised and the queue by powers of two."""
    parts = []
    for name, value in zip(STATES[scorer.state_size], state, strict=True):
        if name == "size":
            value = (value - scorer.scales["size"][0]) / scorer.scales["size"][1]
        parts.append(int(value).bit_length() if name == "queue" else round(value * 10))
    return " ".join(map(str, parts))


def add_visits(total: Visits, more: Visits) -> None:
    for name, tries in more.items():
        before = total.get(name) or [0] * len(tries)
        total[name] = [a + b for a, b in zip(before, tries, strict=True)]
