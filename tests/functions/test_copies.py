"""A run's copy of a function gives what the function itself gives, and setting up leaves that as it was."""

import decimal

import numpy as np
import pytest

from fastqd.functions.capturing import capture_all
from tests.functions.support import write
from tests.functions.test_isolation import COUNTING, IN_A_HELPER_MODULE, OWN_GENERATOR, REMEMBERING
from tests.support import small_elites, sweep

COPIED = {
    "views": """
        class Net:
            def __init__(self):
                self.weights = np.zeros((2, 3), order="F")
                self.last = self.weights[1, ::-1]
        net = Net()
        def value(x):
            net.weights[:] = x
            return net.last[0]
    """,
    "enumeration": """
        import enum
        class Material(enum.Enum):
            STEEL = 7.8, 200
            def __init__(self, density, stiffness):
                self.density = density
        def value(x):
            return x[2] * sum(each.density for each in Material)
    """,
    "keys as attributes": """
        class Options(dict):
            __getattr__ = dict.__getitem__
        options = Options(weight=3)
        def value(x):
            return x[2] * options.weight
    """,
    "raised errors": """
        np.seterr(over="raise")
        def value(x):
            try:
                return min(np.exp(1000 * x[2]), 3)
            except FloatingPointError:
                return 5 + x[2]
    """,
    "raised warnings": """
        import warnings
        def value(x):
            with warnings.catch_warnings(action="error"):
                try:
                    return min(np.exp(1000 * x[2]), 3)
                except RuntimeWarning:
                    return 5 + x[2]
    """,
    "decimals": """
        import decimal
        decimal.getcontext().prec = 2
        def value(x):
            return float(decimal.Decimal(x[2]) / 3)
    """,
    "a generator that is left early": """
        def value(x):
            seen = []
            crashed = any(seen.append(gene) or gene > 0 for gene in x)
            return len(seen) + all(seen.append(gene) or gene > 0 for gene in x) + len(seen) / 8 + crashed / 2
    """,
    "a compiled helper": """
        import numba
        @numba.njit
        def value(x):
            return np.abs(x).sum()
    """,
}
NOT_COPIED = {
    "a filled cache": """
        import functools
        @functools.cache
        def options():
            return {"weight": 1}
        options()["weight"] = 5
        def value(x):
            return options()["weight"] * x[2]
    """,
    "subclasses": """
        class Penalty: ...
        class High(Penalty):
            def cost(x):
                return 100 * (x[2] > 3)
        def value(x):
            return x[2] - sum(each.cost(x) for each in Penalty.__subclasses__())
    """,
    "a global that a library looks up": """
        import pandas as pd
        LIMIT = 1
        def value(x):
            return len(pd.DataFrame({"gene": x}).query("gene > @LIMIT"))
    """,
}


@pytest.mark.parametrize("name", COPIED | NOT_COPIED)
def test_the_elites_have_the_values_that_the_function_itself_gives(name, capsys):
    source = (COPIED | NOT_COPIED)[name] + "\n        COMPILED\n        def f(x):\n            return value(x), x[:2]"
    with np.errstate(), decimal.localcontext():
        condition = small_elites(problem=write(source), evaluations=100)
        for run in sweep(condition, 2, workers=1):
            wanted = [condition.problem(x)[0] for x in run.elites.solutions]
            np.testing.assert_allclose(run.elites.objectives, wanted, rtol=1e-12)
    assert ("one run at a time" in capsys.readouterr().err) == (name in NOT_COPIED)


def test_a_change_to_a_filled_cache_makes_a_new_condition():
    source = NOT_COPIED["a filled cache"] + "\n        PLAIN\n        def f(x):\n            return value(x), x[:2]"
    for weight in "575":
        results = sweep(small_elites(problem=write(source.replace("= 5", f"= {weight}"))), out="a.h5")
    assert (results.table()["best"] / 5).round().tolist() == [5, 7]


@pytest.mark.parametrize("source", [COUNTING, OWN_GENERATOR, REMEMBERING, IN_A_HELPER_MODULE])
def test_setting_up_leaves_the_function_as_it_was(source):
    write("TOTAL = np.zeros(1)", "tally.py")
    condition = small_elites(**{"variation" if source is COUNTING else "problem": write(source)})
    assert len({capture_all([condition])[0].describe().id for _ in range(2)}) == 1
