"""The tape's kernel, slowly: one child and one instruction at a time, with NumPy's functions."""

import numpy as np

from tests.twins.random import draw


def _normal(bits):
    radius = np.sqrt(-2 * np.log(1 - (bits >> 24) / 2**40))
    return radius * np.cos(2 * np.pi * (bits % 2**24) / 2**24)


WITH_CONSTANT = {
    "CONSTANT": lambda a, k, c: k,
    "SHIFT": lambda a, k, c: a + k,
    "SCALE": lambda a, k, c: a * k,
    "ADD_SCALED": lambda a, k, c: c + a * k,
    "SUBTRACT_SCALED": lambda a, k, c: c - a * k,
    "SIN": lambda a, k, c: np.sin(a * k),
    "COS": lambda a, k, c: np.cos(a * k),
}
WITH_REGISTERS = {
    "ADD": lambda a, b, c: a + b,
    "SUBTRACT": lambda a, b, c: a - b,
    "MULTIPLY": lambda a, b, c: a * b,
    "DIVIDE": lambda a, b, c: a / b,
    "ADD_PRODUCT": lambda a, b, c: c + a * b,
    "SUBTRACT_PRODUCT": lambda a, b, c: c - a * b,
    "PRODUCT_MINUS": lambda a, b, c: a * b - c,
    "ABSOLUTE": lambda a, b, c: abs(a),
    "COPYSIGN": lambda a, b, c: np.copysign(a, b),
    "FLOOR": lambda a, b, c: np.floor(a),
    "RINT": lambda a, b, c: np.rint(a),
    "FMOD": lambda a, b, c: np.fmod(a, b),
    "LESS": lambda a, b, c: a < b,
    "LESS_EQUAL": lambda a, b, c: a <= b,
    "EQUAL": lambda a, b, c: a == b,
    "SELECT": lambda a, b, c: b if a else c,
    "MIN": lambda a, b, c: min(a, b),
    "MAX": lambda a, b, c: max(a, b),
    "MINIMUM": lambda a, b, c: a if np.isnan(a) or a < b else b,
    "MAXIMUM": lambda a, b, c: a if np.isnan(a) or a > b else b,
    "SQRT": lambda a, b, c: np.sqrt(a),
    "ARCTAN2": lambda a, b, c: np.arctan2(a, b),
    "TANH": lambda a, b, c: np.tanh(a),
    "EXP": lambda a, b, c: np.exp(a),
    "LOG": lambda a, b, c: (b + c) * np.log(a),
    "POWER": lambda a, b, c: a**b,
}
DRAWS = {"UNIFORM": lambda bits: (bits >> 12) / 2**52, "NORMAL": _normal}


@np.errstate(all="ignore")
def run(instructions, constants, outputs, genes, key, evaluation):
    """The outputs and whether a check failed. An instruction is an opcode's name, a target and three operands."""
    registers, failed, zero = {}, False, np.float64(0)
    for name, target, a, b, c in instructions:
        x, y, z = (registers.get(operand, zero) for operand in (a, b, c))
        if name == "GENES":
            registers[a] = genes[min(b + 1, len(genes) - 1)]
            registers[target] = genes[b]
        elif name == "SIN_COS":
            registers[target], registers[c] = np.sin(x * constants[b]), np.cos(x * constants[b])
        elif name == "CHECK":
            failed |= bool(y) and not np.isfinite(x)
        elif name == "STREAM":
            registers[target] = draw(key, evaluation)
        elif name in DRAWS:
            registers[target] = np.float64(DRAWS[name](draw(x, b)))
        elif name in WITH_CONSTANT:
            registers[target] = WITH_CONSTANT[name](x, constants[b], z)
        else:
            registers[target] = np.float64(WITH_REGISTERS[name](x, y, z))
    return [registers[output] for output in outputs], failed
