"""Problems written as users write them, for the tracer's tests and benchmarks.

`PROBLEMS` holds 25 in the styles of public examples, each with its dimension. They are written for clarity, with no
regard for what traces.
"""

import math
import random
from dataclasses import dataclass
from math import cos, exp, pi, sin, sqrt

import numpy as np

import fastqd

# --- Quality-diversity benchmarks, as in tutorials


@fastqd.problem(bounds=(-5.12, 5.12), measures=[(-5.12, 5.12)] * 2, minimize=True)
def rastrigin_numpy(x):
    return 10 * len(x) + np.sum(x**2 - 10 * np.cos(2 * np.pi * x)), (x[0], x[1])


@fastqd.problem(bounds=(-5.12, 5.12), measures=[(-5.12, 5.12)] * 2, minimize=True)
def rastrigin_loop(x, amplitude=10.0):
    total = amplitude * len(x)
    for gene in x:
        total += gene * gene - amplitude * math.cos(2.0 * math.pi * gene)
    return total, (x[0], x[1])


@fastqd.problem(bounds=(-np.pi, np.pi), measures=[(-1, 1), (-1, 1)], minimize=True, worst=np.pi**2)
def arm(angles):
    headings = np.cumsum(angles)
    return angles.var(), (np.cos(headings).mean(), np.sin(headings).mean())


@fastqd.problem(bounds=(-10, 10), measures=[(-51.2, 51.2)] * 2, vectorized=True)
def projected_sphere(solutions):
    """The shifted sphere under a linear projection, with the batch first and a boolean mask, in the style of pyribs."""
    half = solutions.shape[1] // 2
    centre = 0.4 * 5.12
    worst = solutions.shape[1] * (5.12 + centre) ** 2
    quality = 100 * (1 - np.sum(np.square(solutions - centre), axis=1) / worst)
    folded = solutions.copy()
    outside = (folded < -5.12) | (folded > 5.12)
    folded[outside] = 5.12 / folded[outside]
    halves = folded[:, :half].sum(axis=1, keepdims=True), folded[:, half:].sum(axis=1, keepdims=True)
    return quality, np.concatenate(halves, axis=1)


@fastqd.problem(bounds=(-np.pi, np.pi), measures=[(-12, 12)] * 2, vectorized=True)
def batched_arm(solutions, link=1.0):
    lengths = np.full(solutions.shape[1], link)
    headings = np.cumsum(solutions, axis=1)
    hand = np.stack([np.cos(headings) @ lengths, np.sum(lengths[None] * np.sin(headings), axis=1)], axis=-1)
    return -np.std(solutions, axis=1), hand


# --- Classic test functions, with generators and `math`, in the style of DEAP


@fastqd.problem(bounds=(-30, 30), measures=[(-30, 30)] * 2, minimize=True)
def ackley(individual):
    n = len(individual)
    spread = sqrt(sum(gene**2 for gene in individual) / n)
    ripple = sum(cos(2 * pi * gene) for gene in individual) / n
    return 20 + math.e - 20 * exp(-0.2 * spread) - exp(ripple), individual[:2]


@fastqd.problem(bounds=(-600, 600), measures=[(-600, 600)] * 2, minimize=True)
def griewank(individual):
    waves = math.prod(cos(gene / sqrt(place)) for place, gene in enumerate(individual, 1))
    return 1 + sum(gene**2 for gene in individual) / 4000 - waves, [min(individual), max(individual)]


@fastqd.problem(bounds=(-2, 2), measures=[(0, 4), (-2, 2)], minimize=True)
def rosenbrock(x):
    valley = sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in zip(x[:-1], x[1:], strict=True))  # noqa: RUF007
    return valley, (np.abs(np.diff(x)).max(), np.median(x))


@fastqd.problem(bounds=(-1.28, 1.28), measures=[(-1.28, 1.28)] * 2, minimize=True)
def noisy_quartic(individual, noise=1.0):
    value = sum((place + 1) * gene**4 for place, gene in enumerate(individual))
    return value + random.gauss(0, noise), (individual[0], individual[-1])


# --- Several objectives used as measures, vectorised, in the style of pymoo


@fastqd.problem(bounds=(0, 1), measures=[(0, 1), (-1, 10)], minimize=True, vectorized=True)
def zdt3(x):
    f1 = x[:, 0]
    g = 1.0 + 9.0 * np.mean(x[:, 1:], axis=1)
    f2 = g * (1 - np.power(f1 / g, 0.5) - f1 / g * np.sin(10 * np.pi * f1))
    return g, np.column_stack([f1, f2])


class Dtlz2:
    def __init__(self, objectives):
        self.objectives = objectives

    def distance(self, tail):
        return ((tail - 0.5) ** 2).sum(axis=1)

    def evaluate(self, x):
        head, g = x[:, : self.objectives - 1], self.distance(x[:, self.objectives - 1 :])
        columns = []
        for i in range(self.objectives):
            column = 1 + g
            column *= np.prod(np.cos(head[:, : head.shape[1] - i] * np.pi / 2), axis=1)
            if i > 0:
                column *= np.sin(head[:, -i] * np.pi / 2)
            columns.append(column)
        return g, np.array(columns).T


DTLZ2 = Dtlz2(3)


@fastqd.problem(bounds=(0, 1), measures=[(0, 3)] * 3, minimize=True, vectorized=True)
def dtlz2(x):
    return DTLZ2.evaluate(x)


# --- Shifted, rotated and warped functions, in the style of BBOB

_TABLES = np.random.default_rng(2009)
OPTIMUM = _TABLES.uniform(-4, 4, 10)
ROTATION = np.linalg.qr(_TABLES.standard_normal((10, 10)))[0]
PEAKS = _TABLES.uniform(-4, 4, (21, 10))
WIDTHS = _TABLES.uniform(0.5, 8, (21, 10))
HEIGHTS = np.linspace(10, 1.1, 21)


def oscillate(z):
    logarithm = np.where(z == 0, 0.0, np.log(np.abs(z)))
    first, second = np.where(z > 0, 10, 5.5), np.where(z > 0, 7.9, 3.1)
    return np.sign(z) * np.exp(logarithm + 0.049 * (np.sin(first * logarithm) + np.sin(second * logarithm)))


@fastqd.problem(bounds=(-5, 5), measures=[(-5, 5)] * 2, minimize=True)
def rotated_ellipsoid(x):
    z = oscillate(ROTATION @ (x - OPTIMUM))
    return np.dot(10 ** (6 * np.arange(x.size) / (x.size - 1)), z**2), x[:2]


@fastqd.problem(bounds=(-5, 5), measures=[(-5, 5)] * 2, minimize=True)
def step_ellipsoid(x):
    z = np.logspace(0, 0.5, len(x)) * ROTATION.dot(x - OPTIMUM)
    steps = np.where(np.abs(z) > 0.5, np.floor(z + 0.5), np.round(z, 1))
    value = 0.1 * max(abs(z[0]) / 1e4, (np.logspace(0, 2, len(x)) * steps**2).sum())
    return value + np.sum(np.maximum(0, np.abs(x) - 4.5) ** 2), (x[0], x[1])


@fastqd.problem(bounds=(-5, 5), measures=[(0, 21), (0, 16)], minimize=True)
def gallagher(x):
    offsets = (x - PEAKS) @ ROTATION.T
    hills = HEIGHTS * np.exp(-0.5 / len(x) * np.einsum("ij,ij->i", offsets * WIDTHS, offsets))
    return (10 - hills.max()) ** 2, (np.argmax(hills), np.linalg.norm(x))


@fastqd.problem(bounds=(-5, 5), measures=[(-5, 5)] * 2, minimize=True)
def bent_cigar(x, beta=0.5):
    z = x - OPTIMUM
    for i in range(len(z)):
        if z[i] > 0:
            z[i] = z[i] ** (1 + beta * i / (len(z) - 1) * math.sqrt(z[i]))
    return z[0] ** 2 + 1e6 * np.sum(z[1:] ** 2), (x[0], x[1])


# --- Engineering design


@fastqd.problem(bounds=[(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], measures=[(0, 20), (0, 2)], minimize=True)
def welded_beam(x, load=6000.0):
    weld, length, height, width = x
    span, modulus = 14, 30e6
    radius = math.hypot(length / 2, (weld + height) / 2)
    inertia = 2 * math.sqrt(2) * weld * length * (length**2 / 12 + ((weld + height) / 2) ** 2)
    direct, twisting = load / (math.sqrt(2) * weld * length), load * (span + length / 2) * radius / inertia
    shear = math.sqrt(direct**2 + direct * twisting * length / radius + twisting**2)
    bending = 6 * load * span / (width * height**2)
    sag = 4 * load * span**3 / (modulus * height**3 * width)
    excesses = [shear / 13_600 - 1, bending / 30_000 - 1, sag / 0.25 - 1, weld - width]
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (span + length)
    return cost + 100 * sum(max(0, excess) ** 2 for excess in excesses), (height * width, weld)


@dataclass(frozen=True)
class Metal:
    price: float
    strength: float


METALS = [Metal(1.0, 1.0), Metal(1.8, 1.5), Metal(4.0, 2.6)]


@fastqd.problem(bounds=[(1, 40), (10, 100), (10, 200), (0, 2.999)], measures=[(0, 1e7), (0, 3)], minimize=True)
def pressure_vessel(x):
    """Plates come in sixteenths of an inch, and in one of three metals."""
    wall, radius, length = round(x[0]) * 0.0625, x[1], x[2]
    metal = METALS[int(x[3])]
    volume = pi * radius**2 * length + 4 / 3 * pi * radius**3
    if wall * metal.strength < 0.0193 * radius:
        return 1e6, (volume, wall)
    cost = metal.price * (0.6224 * wall * radius * length + 1.7781 * wall * radius**2 + 19.84 * wall**2 * radius)
    if volume < 1_296_000:
        cost *= 2 - volume / 1_296_000
    return cost, (volume, wall)


JOINTS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0], [2.0, 0.0]])
BARS = [(0, 2), (1, 3), (1, 2), (0, 3), (2, 3), (2, 4), (3, 4)]


@fastqd.problem(bounds=[(0.1, 5)] * len(BARS), measures=[(0, 45), (0.1, 5)], minimize=True)
def truss(areas):
    """A cantilever by the stiffness method. The first two joints are fixed, and the last carries the load."""
    stiffness, mass = np.zeros((2 * len(JOINTS), 2 * len(JOINTS))), 0.0
    for area, (start, end) in zip(areas, BARS, strict=True):
        length = np.linalg.norm(JOINTS[end] - JOINTS[start])
        direction = (JOINTS[end] - JOINTS[start]) / length
        stretch = np.concatenate([-direction, direction])
        freedoms = [2 * start, 2 * start + 1, 2 * end, 2 * end + 1]
        stiffness[np.ix_(freedoms, freedoms)] += 200 * area / length * np.outer(stretch, stretch)
        mass += area * length
    forces = np.zeros(6)
    forces[-1] = -1
    return abs(np.linalg.solve(stiffness[4:, 4:], forces)[-1]), (mass, areas.max())


@fastqd.problem(bounds=(0.5, 5), measures=[(0, 5), (0, 30)])
def spring_chain(springs):
    """The gap between the two lowest natural frequencies of equal masses in a row."""
    matrix = np.diag(springs[:-1] + springs[1:]) - np.diag(springs[1:-1], 1) - np.diag(springs[1:-1], -1)
    frequencies = np.sqrt(np.linalg.eigvalsh(matrix))
    return frequencies[1] - frequencies[0], (frequencies[-1], springs.sum())


# --- Controllers and simulations


@fastqd.problem(bounds=(-1, 1), measures=[(-1, 1), (-8, 8)])
def pendulum(genes):
    """A network of 8 tanh units swings a pendulum for 100 steps."""
    inner, biases, outer = genes[:24].reshape(8, 3), genes[24:32], genes[32:40]
    angle, speed, reward = 3.0, 0.0, 0.0
    for _ in range(100):
        hidden = np.tanh(inner @ np.array([np.cos(angle), np.sin(angle), speed]) + biases)
        torque = np.clip(outer @ hidden, -2, 2)
        speed = np.clip(speed + 0.05 * (15 * np.sin(angle) + 3 * torque), -8, 8)
        angle = angle + 0.05 * speed
        reward += np.cos(angle) - 0.001 * torque**2
    return reward, (np.cos(angle), speed)


@fastqd.problem(bounds=[(0, 20), (0, 10), (0, 5)], measures=[(0, 2), (0, 500)], minimize=True)
def pid_controller(gains, rng, noise=0.01):
    kp, ki, kd = gains
    position = velocity = integral = cost = effort = peak = 0.0
    dt = 0.05
    for step in range(80):
        error = 1.0 - position + rng.normal(0, noise)
        integral += error * dt
        force = max(-10.0, min(10.0, kp * error + ki * integral - kd * velocity))
        velocity += (force - 0.5 * velocity - 2.0 * position) * dt
        position += velocity * dt
        cost += step * dt * abs(1.0 - position) * dt
        effort += force**2 * dt
        peak = max(peak, position)
    return cost, (peak, effort)


@fastqd.problem(bounds=(-1, 1), measures=[(-2.4, 2.4), (-0.3, 0.3)])
def cart_pole(weights):
    """A linear policy balances a pole until it falls."""
    state, steps = np.array([0.0, 0.0, 0.05, 0.0]), 0
    while steps < 200 and abs(state[0]) < 2.4 and abs(state[2]) < 0.21:
        _, velocity, angle, spin = state
        push = ((10.0 if weights @ state > 0 else -10.0) + 0.05 * spin**2 * sin(angle)) / 1.1
        turning = (9.8 * sin(angle) - cos(angle) * push) / (0.5 * (4 / 3 - 0.1 * cos(angle) ** 2 / 1.1))
        state += 0.02 * np.array([velocity, push - 0.05 * turning * cos(angle) / 1.1, spin, turning])
        steps += 1
    return steps, (state[0], state[2])


def _populations(state, rates):
    prey, predators = state
    return np.array([prey * (rates[0] - rates[1] * predators), predators * (rates[2] * prey - rates[3])])


@fastqd.problem(bounds=(0.2, 1.5), measures=[(0, 10), (0, 10)], minimize=True)
def predator_prey(rates):
    """Lotka and Volterra's equations, by the classical Runge-Kutta method."""
    history, h = np.empty((41, 2)), 0.1
    history[0] = 2.0, 1.0
    for t in range(40):
        k1 = _populations(history[t], rates)
        k2 = _populations(history[t] + h / 2 * k1, rates)
        k3 = _populations(history[t] + h / 2 * k2, rates)
        k4 = _populations(history[t] + h * k3, rates)
        history[t + 1] = history[t] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return np.mean((history[:, 0] - 2) ** 2), np.ptp(history, axis=0)


# --- Geometry


@fastqd.problem(bounds=(-2, 2), measures=[(0, 3), (0, 7)], minimize=True)
def lennard_jones(x):
    atoms = x.reshape(-1, 3)
    distances = np.linalg.norm(atoms[:, None, :] - atoms[None, :, :], axis=-1)[np.triu_indices(len(atoms), 1)]
    gyration = np.sqrt(((atoms - atoms.mean(axis=0)) ** 2).sum(axis=1).mean())
    return 4 * np.sum(distances**-12 - distances**-6), (gyration, distances.max())


@fastqd.problem(bounds=(-1, 1), measures=[(0, 15), (-180, 180)], minimize=True)
def smooth_path(x):
    """Waypoints between two corners, with a cost for each turn and for passing near the centre."""
    points = np.vstack([[-1, -1], x.reshape(-1, 2), [1, 1]])
    legs = np.diff(points, axis=0)
    headings = np.arctan2(legs[:, 1], legs[:, 0])
    turns = (np.diff(headings) + np.pi) % (2 * np.pi) - np.pi
    clearance = np.hypot(*points.T) - 0.4
    cost = np.sum(turns**2) - 10 * clearance[clearance < 0].sum()
    return cost, (np.sqrt((legs**2).sum(1)).sum(), math.degrees(headings[0]))


PROBLEMS = {
    problem.name: (problem, dimension)
    for problem, dimension in [
        (rastrigin_numpy, 10),
        (rastrigin_loop, 10),
        (arm, 10),
        (projected_sphere, 20),
        (batched_arm, 12),
        (ackley, 10),
        (griewank, 10),
        (rosenbrock, 8),
        (noisy_quartic, 10),
        (zdt3, 30),
        (dtlz2, 10),
        (rotated_ellipsoid, 10),
        (step_ellipsoid, 10),
        (gallagher, 10),
        (bent_cigar, 10),
        (welded_beam, 4),
        (pressure_vessel, 4),
        (truss, 7),
        (spring_chain, 6),
        (pendulum, 40),
        (pid_controller, 3),
        (cart_pole, 4),
        (predator_prey, 4),
        (lennard_jones, 18),
        (smooth_path, 10),
    ]
}
