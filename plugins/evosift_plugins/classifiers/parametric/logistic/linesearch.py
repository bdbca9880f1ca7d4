"""The line search of Moré and Thuente (1994), with the tolerances that L-BFGS-B gives it.

A point is (step, value, slope). The caller measures the function, so that this file needs to know nothing of it.
"""

import math

from evosift_plugins.kernels.compiling import kernel

Point = tuple[float, float, float]

DECREASE = 1e-3
CURVATURE = 0.9
_SHRINK = 0.66


@kernel
def _cubic(a: Point, b: Point) -> float:
    """The minimiser of the cubic through two points, or NaN if it has none."""
    bend = a[2] + b[2] - 3 * (a[1] - b[1]) / (a[0] - b[0])
    root = math.copysign(math.sqrt(bend * bend - a[2] * b[2]), b[0] - a[0])
    return b[0] - (b[0] - a[0]) * (b[2] + root - bend) / (b[2] - a[2] + 2 * root)


@kernel
def next_step(best: Point, other: Point, trial: Point, bracketed: bool) -> tuple[Point, Point, float, bool]:
    """Section 4 of the paper: return the new ends of the interval, the next step, and whether a minimum lies within.

    The step is NaN in the cases that a convex function brings only through rounding.
    """
    step, cubic = trial[0], _cubic(best, trial)
    if trial[1] > best[1]:
        span = step - best[0]
        quadratic = best[0] + span / 2 * best[2] / (best[2] - (trial[1] - best[1]) / span)
        return best, trial, cubic if abs(cubic - best[0]) < abs(quadratic - best[0]) else (cubic + quadratic) / 2, True
    secant = step + trial[2] / (trial[2] - best[2]) * (best[0] - step)
    if trial[2] * best[2] < 0:
        return trial, best, cubic if abs(cubic - step) > abs(secant - step) else secant, True
    if abs(trial[2]) >= abs(best[2]):
        return trial, other, math.nan, bracketed
    farthest = other[0] if bracketed else step + 4 * (step - best[0])
    if not (cubic - step) * (step - best[0]) > 0:
        cubic = farthest
    if bracketed:
        nearer = cubic if abs(cubic - step) < abs(secant - step) else secant
        return trial, other, step + (other[0] - step) * min((nearer - step) / (other[0] - step), _SHRINK), True
    nearest = step + 1.1 * (step - best[0]) if best[0] else 0.0
    return trial, other, max(nearest, min(farthest, max(cubic, secant))), False
