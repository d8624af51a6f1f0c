"""Searches for a round's placement. Each counts its effort in placements scored."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

from emulator.policies.shared.base import Choice
from emulator.policies.shared.networks import PredictedScore
from emulator.policies.shared.situation import Situation
from emulator.support.archive import Array
from emulator.support.models import softmax

HostScore = Callable[[int, int], float]
"""The score of an open host, by its index and its number of new tasks."""

STEPS, GRADIENT_EFFORT, CURVATURE_EFFORT = 30, 3, 6
POPULATION, GENERATIONS, ELITES, PARENTS, MUTATION = 20, 16, 2, 10, 0.1
ANTS, ROUNDS, EVAPORATION = 5, 20, 0.2

_STEP_SIZE, _MEMORY = 0.6, 0.9
_PROBE = 1e-3
_TINY = 1e-12


def forecast_score(situation: Situation, surviving: Array) -> HostScore:
    """The analytic score, with each host's tasks discounted by a forecast for all hosts."""
    staying = (situation.residents * surviving[situation.is_open]).tolist()
    return cache(lambda host, new: situation.hosts[host].score(staying[host] + new))


def by_cores(situation: Situation, random: Generator, *shape: int) -> Array:
    """Random hosts, in proportion to their cores."""
    bounds = np.cumsum(situation.cores)
    hosts: Array = np.searchsorted(bounds[:-1], random.random(shape) * bounds[-1], side="right")
    return hosts


def descend(
    situation: Situation, score: PredictedScore, random: Generator, *, curvature: bool
) -> Choice:
    """Straight-through descent on tasks × hosts logits, keeping the best placement met.

    A step is the gradient over its running root mean square. With `curvature` it is over that of
    the Hessian's diagonal, by Hutchinson's estimate: the gradient's change along random signs.
    """
    shape = (len(situation.tasks), len(situation.hosts))
    logits = np.log(situation.cores) + random.gumbel(size=shape)
    hosts = np.arange(shape[1])
    square = np.zeros(shape)
    best, least = logits.argmax(axis=1), math.inf
    for step in range(1, STEPS + 1):
        placement, soft = logits.argmax(axis=1), softmax(logits)
        hard = (placement[:, None] == hosts).astype(float)
        value, slopes = score.with_gradient(hard)
        if value < least:
            best, least = placement, value
        gradient = scale = _through_softmax(soft, slopes)
        if curvature:
            signs = np.where(random.random(shape) < 0.5, -1.0, 1.0)
            nearby = softmax(logits + _PROBE * signs)
            slopes = score.with_gradient(hard + nearby - soft)[1]
            scale = signs * (_through_softmax(nearby, slopes) - gradient) / _PROBE
        square += (1 - _MEMORY) * (scale**2 - square)
        size = _STEP_SIZE * math.sqrt(1 - _MEMORY**step)
        logits = logits - size * gradient / (np.sqrt(square) + _TINY)
    return Choice(best.tolist(), STEPS * (CURVATURE_EFFORT if curvature else GRADIENT_EFFORT))


def _through_softmax(soft: Array, slopes: Array) -> Array:
    gradient: Array = soft * (slopes - (soft * slopes).sum(axis=1, keepdims=True))
    return gradient


def evolve(situation: Situation, score: PredictedScore, random: Generator) -> Choice:
    """A genetic search: each gene comes from one of two good parents, or is drawn afresh."""
    brood = (POPULATION - ELITES, len(situation.tasks))
    population = by_cores(situation, random, POPULATION, brood[1])
    for generation in range(1, GENERATIONS + 1):
        population = population[np.argsort(score(population), kind="stable")]
        if generation < GENERATIONS:
            mothers, fathers = population[random.integers(PARENTS, size=(2, brood[0]))]
            children = np.where(random.random(brood) < 0.5, mothers, fathers)
            fresh = by_cores(situation, random, *brood)
            population[ELITES:] = np.where(random.random(brood) < MUTATION, fresh, children)
    return Choice(population[0].tolist(), POPULATION * GENERATIONS)


def climb(situation: Situation, score: HostScore, random: Generator) -> Choice:
    """From a random start, make the best move of a single task until none improves."""
    hosts = range(len(situation.hosts))
    placement = by_cores(situation, random, len(situation.tasks)).tolist()
    counts = np.bincount(placement, minlength=len(hosts)).tolist()
    effort = 1
    while len(hosts) > 1:
        effort += len(placement) * (len(hosts) - 1)
        # The score is a sum over hosts, so the best move ends on one of the two cheapest.
        cheapest = sorted((score(h, counts[h] + 1) - score(h, counts[h]), h) for h in hosts)[:2]
        change, source, target = min(
            (added + score(h, counts[h] - 1) - score(h, counts[h]), h, target)
            for h in hosts
            for added, target in cheapest
            if counts[h] and h != target
        )
        if change > -_TINY:
            break
        placement[placement.index(source)] = target
        counts[source] -= 1
        counts[target] += 1
    return Choice(placement, effort)


def forage(situation: Situation, score: HostScore, random: Generator) -> Choice:
    """An ant colony: a task takes a host in proportion to pheromone over marginal score."""

    def appeal(host: int, count: int) -> float:
        return 1 / max(score(host, count + 1) - score(host, count), _TINY)

    tasks, hosts = len(situation.tasks), len(situation.hosts)
    first_appeals = [appeal(host, 0) for host in range(hosts)]
    pheromone = np.ones((tasks, hosts))
    best, least = [0] * tasks, math.inf
    for _ in range(ROUNDS):
        appeals = np.tile(first_appeals, (ANTS, 1))
        counts: list[dict[int, int]] = [{} for _ in range(ANTS)]
        steps = []
        for trail, draws in zip(pheromone, random.random((tasks, ANTS, 1)), strict=True):
            bounds = (trail * appeals).cumsum(axis=1)
            steps.append((bounds >= draws * bounds[:, -1:]).argmax(axis=1).tolist())
            for ant, host in enumerate(steps[-1]):
                count = counts[ant][host] = counts[ant].get(host, 0) + 1
                appeals[ant, host] = appeal(host, count)
        for ant, added in enumerate(counts):
            value = sum(score(host, count) - score(host, 0) for host, count in added.items())
            if value < least:
                best, least = [step[ant] for step in steps], value
        pheromone *= 1 - EVAPORATION
        pheromone[range(tasks), best] += 1
    return Choice(best, ANTS * ROUNDS)
