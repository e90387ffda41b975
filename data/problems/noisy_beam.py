"""A hollow beam of some width, height and wall. Find stiff ones of each mass and shape, from noisy readings.

fastqd map-elites --problem data/problems/noisy_beam.py:noisy_beam --param noise=0,0.1
"""

import numpy as np

import fastqd


@fastqd.problem(bounds=[(2, 10), (2, 20), (0.1, 0.9)], measures=[(0, 52), (0.2, 10)], worst=0, vectorized=True)
def noisy_beam(beams, rng, noise=0.05):
    width, height, wall = beams[:, 0], beams[:, 1], beams[:, 2]
    hole_width, hole_height = width - 2 * wall, height - 2 * wall
    stiffness = (width * height**3 - hole_width * hole_height**3) / 12
    mass = width * height - hole_width * hole_height
    return stiffness * np.exp(noise * rng.standard_normal(len(beams))), (mass, height / width)
