"""Gaussian mutation whose step grows while many children enter the archive, and shrinks when few do.

This is Rechenberg's one-fifth rule, with entering the archive as success.

fastqd map-elites --variation gaussian,data/emitters/adaptive.py:Adaptive
"""

import numpy as np

SMALLEST_STEP, LARGEST_STEP = 1e-9, 1.0


class Adaptive:
    def __init__(self, domain, rng, step=0.1, success=0.2, speed=0.2):
        """`step` is a share of each gene's range, or of 1 without bounds. `success` is the share to aim for."""
        self.rng, self.step, self.success, self.speed = rng, step, success, speed
        self.ranges = domain.high - domain.low if domain.bounds else 1.0

    def ask(self, archive, count):
        parents = archive.solutions[self.rng.integers(len(archive), size=count)]
        return parents + self.step * self.ranges * self.rng.standard_normal(parents.shape)

    def tell(self, archive, batch):
        surplus = np.mean(batch.status > 0) - self.success
        self.step = np.clip(self.step * np.exp(self.speed * surplus), SMALLEST_STEP, LARGEST_STEP)
