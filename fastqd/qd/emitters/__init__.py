"""The built-in emitters, by name."""

from fastqd.qd.emitters import standard
from fastqd.qd.parts import Emitter

EMITTERS: dict[str, type[Emitter]] = {
    "polynomial": standard.Polynomial,
    "gaussian": standard.Gaussian,
    "iso-line": standard.IsoLine,
    "cma-me": standard.CmaMe,
    "cma-mae": standard.CmaMae,
    "random": standard.Random,
}
