"""Gaussian mutation of parents that are picked by their curiosity (Cully and Demiris, 2018).

A parent gains a point for each child that enters the archive, and loses half a point for each that does not.

fastqd map-elites --variation gaussian,data/emitters/curious.py:Curious
"""

import numpy as np


class Curious:
    def __init__(self, domain, rng, step=0.1, reward=1.0, penalty=0.5):
        """`step` is a share of each gene's range, or of 1 without bounds."""
        self.rng, self.reward, self.penalty = rng, reward, penalty
        self.sigma = step * (domain.high - domain.low) if domain.bounds else step
        self.curiosity = np.zeros(0)  # by row of the archive
        self.objectives = np.zeros(0)  # of the elites that earned it

    def ask(self, archive, count):
        known = len(self.curiosity)
        self.curiosity[archive.objectives[:known] != self.objectives] = 0  # a new elite starts afresh
        self.curiosity = np.append(self.curiosity, np.zeros(len(archive) - known))
        self.objectives = archive.objectives.copy()
        weights = self.curiosity - self.curiosity.min() + self.penalty
        self.parents = self.rng.choice(len(archive), count, p=weights / weights.sum() if weights.any() else None)
        parents = archive.solutions[self.parents]
        return parents + self.sigma * self.rng.standard_normal(parents.shape)

    def tell(self, archive, batch):
        np.add.at(self.curiosity, self.parents, np.where(batch.status > 0, self.reward, -self.penalty))
