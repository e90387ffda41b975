"""The engines, by the name that files give them."""

from fastqd.ant.settings import AntGP
from fastqd.core.settings import Condition
from fastqd.qd.settings import MapElites

ENGINES: dict[str, type[Condition]] = {engine.engine: engine for engine in (AntGP, MapElites)}
