"""The built-in problems, by name."""

from fastqd.core.parts import table
from fastqd.qd.parts import Problem

PROBLEMS: dict[str, type[Problem]] = table(
    __name__,
    {
        "rastrigin": "landscapes:Rastrigin",
        "sphere": "landscapes:Sphere",
        "ackley": "landscapes:Ackley",
        "rosenbrock": "landscapes:Rosenbrock",
        "schwefel": "landscapes:Schwefel",
        "styblinski-tang": "landscapes:StyblinskiTang",
        "lp-sphere": "landscapes:ProjectedSphere",
        "lp-rastrigin": "landscapes:ProjectedRastrigin",
        "lp-plateau": "landscapes:ProjectedPlateau",
        "arm": "landscapes:Arm",
    },
)
