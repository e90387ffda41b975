"""CMA-ES with NumPy's matrices."""

import numpy as np


class Emitter:
    def __init__(self, mean, sigma, children):
        self.mean, self.sigma, n = mean, sigma, len(mean)
        weights = np.log(children // 2 + 0.5) - np.log(np.arange(1, children // 2 + 1))
        self.weights = weights / weights.sum()
        self.covariance, self.factor = np.eye(n), np.eye(n)
        self.sigma_path, self.path = np.zeros(n), np.zeros(n)
        self.updates = self.stale = 0

    def sample(self, noise):
        return self.mean + self.sigma * self.factor @ noise

    def tell(self, ranked):
        """Learn from the children, best first. Return whether it can go on."""
        n, mass = len(self.mean), 1 / (self.weights**2).sum()
        c_path, c_sigma = (4 + mass / n) / (n + 4 + 2 * mass / n), (mass + 2) / (n + mass + 5)
        c_one = 2 / ((n + 1.3) ** 2 + mass)
        c_mu = min(1 - c_one, 2 * (mass - 2 + 1 / mass) / ((n + 2) ** 2 + mass))
        damping = 1 + 2 * max(0, np.sqrt((mass - 1) / (n + 1)) - 1) + c_sigma

        steps = (ranked[: len(self.weights)] - self.mean) / self.sigma
        shift, self.updates, self.stale = self.weights @ steps, self.updates + 1, self.stale + 1
        self.mean = self.mean + self.sigma * shift
        whitened = np.linalg.solve(self.factor, shift)
        self.sigma_path = (1 - c_sigma) * self.sigma_path + np.sqrt(c_sigma * (2 - c_sigma) * mass) * whitened
        length = (self.sigma_path**2).mean()
        steady = length / (1 - (1 - c_sigma) ** (2 * self.updates)) < 2 + 4 / (n + 1)
        self.path = (1 - c_path) * self.path + steady * np.sqrt(c_path * (2 - c_path) * mass) * shift
        kept = 1 - c_one * (1 - (not steady) * c_path * (2 - c_path)) - c_mu
        self.covariance = (
            kept * self.covariance + c_one**2 * np.outer(self.path, self.path) + c_mu * steps.T * self.weights @ steps
        )
        self.sigma *= np.exp(min(1, c_sigma / damping * (length - 1) / 2))
        if self.stale > 0.5 / (n * (c_one + c_mu)):
            self.factor, self.stale = np.linalg.cholesky(self.covariance), 0
            if self.covariance.diagonal().max() > 1e14 * self.factor.diagonal().min() ** 2:
                return False
        return self.sigma * np.sqrt(self.covariance.diagonal().max()) >= 1e-11
