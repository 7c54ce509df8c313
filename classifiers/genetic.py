"""A genetic search over binary-coded numbers, on DEAP's operators."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from deap import algorithms, base, tools

GENE_BITS = 20
_CROSSOVER, _MUTATION, _BIT_FLIP, _TOURNAMENT = 0.7, 0.3, 0.08, 3
_GLOBAL_RANDOM = threading.Lock()

Point = tuple[float, ...]


@dataclass(frozen=True)
class SearchResult:
    """Every point tried with its fitness, and the best and mean fitness of each generation."""

    tried: dict[Point, float]
    history: list[tuple[float, float]]

    @property
    def best(self) -> Point:
        return max(self.tried, key=self.tried.__getitem__)


class _Fitness(base.Fitness):
    weights = (1.0,)


class _Genome(list[int]):
    def __init__(self, bits: Sequence[int]) -> None:
        super().__init__(bits)
        self.fitness = _Fitness()


def decode(bits: Sequence[int], bounds: Sequence[tuple[float, float]]) -> Point:
    """One number for each GENE_BITS bits, spread over its bounds on a log scale."""
    genes = np.reshape(bits, (len(bounds), GENE_BITS)) @ 2 ** np.arange(GENE_BITS)[::-1]
    low, high = np.transpose(bounds)
    return tuple((low * (high / low) ** (genes / (2**GENE_BITS - 1))).tolist())


def genetic_search(
    evaluate: Callable[[list[Point]], Sequence[float]],
    bounds: Sequence[tuple[float, float]],
    population_size: int,
    generations: int,
    seed: int,
    fitness_threshold: float = np.inf,
) -> SearchResult:
    """Maximise `evaluate`, which is given each generation's points that are new.

    Tournament selection, two-point crossover and bit-flip mutation; the best genome survives.
    The search stops at `fitness_threshold`, or `generations` after the random first one.
    """
    rng = random.Random(seed)
    toolbox = base.Toolbox()
    toolbox.register("clone", _Genome)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=_BIT_FLIP)
    population = [
        _Genome(rng.choices((0, 1), k=GENE_BITS * len(bounds))) for _ in range(population_size)
    ]
    result = SearchResult({}, [])
    room = 2**GENE_BITS if any(low != high for low, high in bounds) else 1  # distinct points
    for _ in range(generations + 1):
        points = [decode(genome, bounds) for genome in population]
        fresh = [point for point in dict.fromkeys(points) if point not in result.tried]
        result.tried.update(zip(fresh, evaluate(fresh), strict=True))
        fitness = [result.tried[point] for point in points]
        result.history.append((max(fitness), float(np.mean(fitness))))
        if max(fitness) >= fitness_threshold:
            break
        for genome, value in zip(population, fitness, strict=True):
            genome.fitness.values = (value,)
        with _seeded(rng.getrandbits(64)):
            parents = tools.selTournament(population, population_size - 1, _TOURNAMENT)
            children = algorithms.varAnd(parents, toolbox, _CROSSOVER, _MUTATION)
            for child in children:  # or a small population soon holds only copies of its best
                while decode(child, bounds) in result.tried and len(result.tried) < room:
                    toolbox.mutate(child)
        population = tools.selBest(population, 1) + children
    return result


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """DEAP draws from the global generator: seed it, and hand it back as it was."""
    with _GLOBAL_RANDOM:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)
