"""MAP-Elites with a dictionary for an archive, one gene and one child at a time."""

import math
from types import SimpleNamespace

import numpy as np

from tests.twins.cma import Emitter
from tests.twins.random import below, coin, draw, key_of, normal, signed_unit, unit

START, PARENTS, MATES, STEPS, CHOICES, LINES, RESTARTS, REDRAWS = range(8)


def debs_step(x, low, high, u, eta):
    if u < 0.5:
        return (2 * u + (1 - 2 * u) * (1 - (x - low) / (high - low)) ** (eta + 1)) ** (1 / (eta + 1)) - 1
    return 1 - (2 * (1 - u) + (2 * u - 1) * (1 - (high - x) / (high - low)) ** (eta + 1)) ** (1 / (eta + 1))


def local_reliability(found, best, worst):
    """Equations 2 and 3, when minimising."""
    return 1.0 if found <= best else 0.0 if best == worst else max(0.0, (worst - found) / (worst - best))


class Search:
    """`s` has the settings as attributes, and `domain` the problem's bounds, measures and direction."""

    def __init__(self, s, domain, evaluate, seed, centroids=None):
        self.s, self.domain, self.evaluate, self.seed, self.centroids = s, domain, evaluate, seed, centroids
        self.low, self.high = np.broadcast_to(domain.bounds or (-np.inf, np.inf), (s.dimension, 2)).T
        self.sigmas = s.sigma if isinstance(s.sigma, float) else float(s.sigma[:-1]) / 100 * (self.high - self.low)
        self.sigmas = np.broadcast_to(self.sigmas, s.dimension)
        self.sign = -1 if domain.minimize else 1
        self.elites, self.thresholds, self.emitters = {}, {}, []
        self.batch = self.discards = 0

    def key(self, purpose):
        return draw(draw(key_of(self.seed), self.batch), purpose)

    def normals(self, purpose, *shape):
        return np.reshape([normal(self.key(purpose), i) for i in range(math.prod(shape))], shape)

    def uniform(self, count):
        shares = np.reshape([unit(draw(self.key(START), i)) for i in range(count * self.s.dimension)], (count, -1))
        return self.low + shares * (self.high - self.low)

    def picked(self, purpose, count):
        elites = list(self.elites.values())
        return np.array([elites[int(unit(draw(self.key(purpose), i)) * len(elites))].x for i in range(count)])

    def mutated(self, x):
        s, redraws = self.s, 0
        genes = [gene for i, gene in enumerate(np.ndindex(x.shape)) if coin(self.key(CHOICES), i, s.mutation_rate)]
        for i, gene in enumerate(genes):
            if s.variation == "gaussian":
                x[gene] += self.sigmas[gene[1]] * normal(self.key(STEPS), i)
                continue
            low, high, number = self.low[gene[1]], self.high[gene[1]], signed_unit(self.key(STEPS), i)
            step = np.sign(number) * (1 - abs(number) ** (1 / (s.eta + 1)))
            if not low <= x[gene] + step * (high - low) <= high:
                half, redraws = unit(draw(self.key(REDRAWS), redraws)) / 2, redraws + 1
                step = debs_step(x[gene], low, high, half if step < 0 else 1 - half, s.eta)
            x[gene] += step * (high - low)
        return x

    def ask(self, count):
        s = self.s
        if s.variation.startswith("cma"):
            if self.batch == 0:
                means = self.uniform(s.emitters) if s.start == "uniform" else np.zeros((s.emitters, s.dimension))
                self.emitters = [Emitter(mean, s.sigma, s.batch // s.emitters) for mean in means]
            noise = self.normals(STEPS, count, s.dimension)
            return np.array([self.emitters[i * s.emitters // s.batch].sample(z) for i, z in enumerate(noise)])
        if not self.elites or s.variation == "random":
            return self.uniform(count) if s.start == "uniform" else self.normals(START, count, s.dimension)
        parents = self.picked(PARENTS, count)
        if s.variation == "iso-line":
            line = s.line_sigma * self.normals(LINES, count, 1) * (self.picked(MATES, count) - parents)
            return parents + line + self.sigmas * self.normals(STEPS, count, s.dimension)
        return self.mutated(parents)

    def place_of(self, objective, measures):
        low, high = np.transpose(self.domain.measures)
        if not (np.isfinite(objective) and ((low <= measures) & (measures <= high)).all()):
            return None
        if self.centroids is not None:
            return (int((((self.centroids - measures) / (high - low)) ** 2).sum(1).argmin()),)
        shares = (measures - low) / (high - low)
        return tuple(min(int(share * bins), bins - 1) for share, bins in zip(shares, self.s.bins, strict=True))

    def rank(self, place, quality):
        """A child's tier and gain under CMA, which raises its bin's threshold."""
        if place is None:
            return 0, -np.inf
        if self.s.variation == "cma-mae":
            threshold = self.thresholds.get(place, self.sign * self.domain.worst)
            self.thresholds[place] = threshold + self.s.learning_rate * max(0, quality - threshold)
            return 0, quality - threshold
        threshold = self.thresholds.get(place, -np.inf)
        self.thresholds[place] = max(quality, threshold)
        return (1, quality) if threshold == -np.inf else (0, quality - threshold)

    def adapt(self, children, ranks):
        share = self.s.batch // self.s.emitters
        for index in range(len(children) // share):
            order = sorted(range(index * share, (index + 1) * share), key=ranks.__getitem__, reverse=True)
            best, worst = ranks[order[0]], ranks[order[-1]]
            if (best[0] == worst[0] and best[1] - worst[1] < 1e-12) or not self.emitters[index].tell(children[order]):
                elite = list(self.elites.values())[below(draw(self.key(RESTARTS), index), len(self.elites))]
                self.emitters[index] = Emitter(elite.x, self.s.sigma, share)

    def run(self):
        s, spent = self.s, 0
        while spent < s.evaluations:
            first = self.batch == 0 and s.variation in ("polynomial", "gaussian", "iso-line")
            children, ranks = self.ask(min(s.initial if first else s.batch, s.evaluations - spent)), []
            children = np.clip(children, self.low, self.high) if s.bounds == "clip" else children
            for x, objective, measures in zip(children, *self.evaluate(children), strict=True):
                place = self.place_of(objective, measures)
                ranks.append(self.rank(place, self.sign * objective))
                if place is None:
                    self.discards += 1
                elif place not in self.elites or self.sign * objective > self.sign * self.elites[place].objective:
                    self.elites[place] = SimpleNamespace(x=x, objective=objective, measures=measures)
            if self.emitters:
                self.adapt(children, ranks)
            spent, self.batch = spent + len(children), self.batch + 1
        return self
