"""Minimise a costly function of one or two logarithmic settings."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

Point = tuple[float, ...]

# A step must lower the cost by this fraction to be worth a further one.
_WORTHWHILE = 2e-3


def descend(
    cost: Callable[[Point], float], starts: Iterable[Point], steps: Sequence[float], rounds: int
) -> Point:
    """From the best start, walk along each axis while that pays; then again with half the steps.

    At last, try the lowest point of a parabola along each. An axis whose step is 0 stays fixed.
    Of equally good starts, the first wins.
    """
    cost = cache(cost)
    best = min(starts, key=cost)
    for halvings in range(rounds):
        settled = None
        while settled != best:
            settled = best
            for axis, step in enumerate(steps):
                best = _walk(cost, best, axis, step / 2**halvings)
    for axis, step in enumerate(steps if rounds else ()):
        best = _vertex(cost, best, axis, step / 2 ** (rounds - 1))
    return best


def _moved(point: Point, axis: int, move: float) -> Point:
    return *point[:axis], round(point[axis] + move, 9), *point[axis + 1 :]


def _walk(cost: Callable[[Point], float], start: Point, axis: int, step: float) -> Point:
    best = start
    for move in (step, -step):
        while True:
            trial = _moved(best, axis, move)
            if not (step and cost(trial) < cost(best) * (1 - _WORTHWHILE)):
                break
            best = trial
        if best != start:
            break
    return best


def _vertex(cost: Callable[[Point], float], middle: Point, axis: int, step: float) -> Point:
    low, own, high = (cost(_moved(middle, axis, move)) for move in (-step, 0, step))
    curvature = low + high - 2 * own
    if not (own <= min(low, high) and _WORTHWHILE * own < curvature < math.inf):
        return middle
    # In whole eighths of a step, so that rounding errors in the costs change nothing.
    move = round(4 * (low - high) / curvature) / 8
    if curvature * move**2 / 2 < _WORTHWHILE / 4 * own:
        return middle
    return min(middle, _moved(middle, axis, move * step), key=cost)
