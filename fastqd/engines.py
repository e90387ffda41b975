"""The engines, by the name that files give them."""

from fastqd.ant.settings import AntGP
from fastqd.elites.settings import MapElites
from fastqd.settings import Condition

ENGINES: dict[str, type[Condition]] = {engine.engine: engine for engine in (AntGP, MapElites)}
