"""The built-in problems, by name."""

from fastqd.qd.parts import Problem
from fastqd.qd.problems import landscapes

PROBLEMS: dict[str, type[Problem]] = {
    "rastrigin": landscapes.Rastrigin,
    "sphere": landscapes.Sphere,
    "ackley": landscapes.Ackley,
    "rosenbrock": landscapes.Rosenbrock,
    "schwefel": landscapes.Schwefel,
    "styblinski-tang": landscapes.StyblinskiTang,
    "lp-sphere": landscapes.ProjectedSphere,
    "lp-rastrigin": landscapes.ProjectedRastrigin,
    "lp-plateau": landscapes.ProjectedPlateau,
    "arm": landscapes.Arm,
}
