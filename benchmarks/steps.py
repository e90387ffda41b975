"""The trials behind the default steps on a user's bounded problem, `SHARES`.

For each variation and step it prints how much of the way from `random` to the best step's QD-score is reached:
the mean over the problems, and the least.
"""

import logging

import numpy as np
import pandas as pd

import fastqd

STEPS = ("0.5%", "1%", "2%", "5%", "10%", "20%", "30%")
VARIATIONS = ("gaussian", "iso-line", "cma-me", "cma-mae")
UNIT = {"bounds": (0, 1), "measures": [(0, 1)] * 2, "minimize": True, "worst": 1}


@fastqd.problem(**UNIT)
def bowl(x):
    return ((x - 0.9) ** 2).mean() / 0.81, (x[0], x[1])


@fastqd.problem(**UNIT)
def ripples(x):
    z = 10.24 * x - 5.12
    return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).mean() / 40.4, (x[0], x[1])


@fastqd.problem(**UNIT)
def valley(x):
    z = 4 * x - 2
    return np.log1p((100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).mean()) / 8.2, (x[0], x[1])


@fastqd.problem(**UNIT)
def halves(x):
    return ((x - 0.7) ** 2).mean() / 0.49, (x[: len(x) // 2].mean(), x[len(x) // 2 :].mean())


@fastqd.problem(**UNIT)
def arm(x):
    angles = np.cumsum(2 * np.pi * (x - 0.5))
    return 2 * x.std(), (0.5 + 0.5 * np.cos(angles).mean(), 0.5 + 0.5 * np.sin(angles).mean())


def main():
    logging.getLogger("fastqd").setLevel(logging.WARNING)
    methods = [{"variation": "random"}, *({"variation": name, "sigma": step} for name in VARIATIONS for step in STEPS)]
    gains = []
    for problem in (bowl, ripples, valley, halves, arm):
        for dimension, evaluations in ((8, 5e4), (30, 5e4), (30, 5e5)):
            task = {"problem": problem, "dimension": dimension, "evaluations": evaluations, "bins": "32x32"}
            table = fastqd.sweep([fastqd.MapElites(**task, **each) for each in methods], 3, progress=False).table()
            scores = table.groupby("condition_id", sort=False)["qd_score"].mean().to_numpy()
            above = (scores[1:] - scores[0]).reshape(len(VARIATIONS), -1)
            gains.append(above / above.max(axis=1, keepdims=True))
    for name, values in (("Mean", np.mean(gains, axis=0)), ("Least", np.min(gains, axis=0))):
        print(f"{name}\n{pd.DataFrame(values, VARIATIONS, STEPS).round(2)}\n")


if __name__ == "__main__":
    main()
