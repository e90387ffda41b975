"""An edit makes a new condition, different functions stay apart, and an untouched one resumes."""

import functools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastqd
from fastqd.functions.capturing import capture_all
from tests.functions.support import BOX, OWN, build_library, edit, write
from tests.support import ANT, ELITES, FASTQD, in_new_process, small_elites, sweep

IN_A_HELPER = """
    LIMIT = 5
    def bonus(x):
        return 100.0 if np.abs(x).sum() < LIMIT else 0.0
    COMPILED
    def f(x):
        return bonus(x) - (x * x).sum(), (x[0], x[1])
"""
BESIDE_A_PENALTY = """
    WEIGHT = 5
    PLAIN
    def f(x):
        return 1e20 if x[2] > -4 else WEIGHT * (x * x).sum(), x[:2]
"""
IN_A_CLASS = """
    class Beam:
        LENGTH = 5
        def load(self, x):
            return self.LENGTH * (x[2] > 4.99)
    PLAIN
    def f(x):
        return Beam().load(x), x[:2]
"""
IN_A_DEFAULT = """
    def helper(x, table={"limit": 5}):
        return float(x[2] > table["limit"])
    PLAIN
    def f(x):
        return helper(x), x[:2]
"""


def runs_by_condition(file="a.h5"):
    return np.bincount(fastqd.load(file).column("condition")).tolist()


@pytest.mark.parametrize(
    ("source", "old", "named"),
    [
        (IN_A_HELPER, "LIMIT = 5", "LIMIT"),
        (BESIDE_A_PENALTY, "WEIGHT = 5", "WEIGHT"),
        (IN_A_CLASS, "LENGTH = 5", "Beam"),
        (IN_A_DEFAULT, '"limit": 5', "helper"),
    ],
    ids=["helper", "penalty", "class", "default"],
)
def test_an_edit_makes_a_new_condition_and_is_named(source, old, named, cli):
    write(source)
    cli(f"{OWN} --seeds 3")
    edit(old, old.replace("5", "8"))
    assert f": {named} changed." in cli(f"{OWN} --seeds 6").err
    assert runs_by_condition() == [3, 6]
    assert len(set(fastqd.load("a.h5").labels)) == 2
    edit(old.replace("5", "8"), old)
    assert "already has all" in cli(f"{OWN} --seeds 3").err


@pytest.mark.parametrize(
    ("setup", "value", "named"),
    [
        ("WALLS = np.loadtxt('walls.csv')", "WALLS[1]", "WALLS"),
        ("", "np.loadtxt('walls.csv')[1]", "the file walls.csv"),
        ("", "np.loadtxt('walls.csv')[1] if x[2] > 4.9 else 0", "the file walls.csv"),
    ],
    ids=["on loading", "on each call", "in a corner"],
)
def test_an_edited_data_file_makes_a_new_condition(setup, value, named, cli):
    write(f"{setup}\nPLAIN\ndef f(x):\n    return x[2] + ({value}), x[:2]")
    Path("walls.csv").write_text("1\n2\n")
    os.utime("walls.csv", (0, 0))
    cli(f"{OWN} --seeds 1")
    assert "already has all" in cli(f"{OWN} --seeds 1").err
    Path("walls.csv").write_text("1\n3\n")
    assert f"{named} changed" in cli(f"{OWN} --seeds 2").err
    assert runs_by_condition() == [1, 2]


@pytest.mark.parametrize(
    ("library", "put", "get"),
    [
        ("h5py", "with h5py.File('walls.db', 'w') as file: file['r'] = {}", "h5py.File('walls.db')['r'][()]"),
        (
            "sqlite3",
            "sqlite3.connect('walls.db').execute('pragma user_version = {}').connection.close()",
            "sqlite3.connect('walls' + NAME).execute('pragma user_version').fetchone()[0]",
        ),
    ],
)
def test_a_file_that_a_library_reads_by_itself_counts(library, put, get, cli):
    write(f"import {library}\nNAME = '.db'\nPLAIN\ndef f(x):\n    return x[2] + 0 * {get}, x[:2]")
    for value, seeds in ((1, 1), (None, 2), (2, 3)):
        if value:
            exec(f"import {library}\n{put.format(value)}")
        outcome = cli(f"{OWN} --evaluations 20 --seeds {seeds}".replace("--evaluations 600", ""))
    assert "the file walls.db changed" in outcome.err
    assert runs_by_condition() == [2, 3]


def test_an_edit_to_a_scores_global_makes_a_new_condition(cli):
    write("CAP = 500\ndef f(food, novelty, size, generation):\n    return food * (size < CAP)")
    cli(f"{ANT} --score p.py:f --seeds 2 -o a.h5")
    edit("500", "400")
    assert "CAP changed" in cli(f"{ANT} --score p.py:f --seeds 2 -o a.h5").err
    assert runs_by_condition() == [2, 2]


def test_an_edit_to_a_helper_module_makes_a_new_condition(cli):
    write("import config\nPLAIN\ndef f(x):\n    return config.SCALE * x[2], x[:2]")
    for scale in (1, 2):
        Path("config.py").write_text(f"SCALE = {scale}")
        outcome = cli(f"{OWN} --seeds 1")
    assert "config.SCALE changed" in outcome.err
    first, second = fastqd.load("a.h5").table()["best"]
    assert second == 2 * first


def test_a_change_that_is_out_of_sight_shows_on_the_stored_elites(cli, monkeypatch):
    write("import os\nPLAIN\ndef f(x):\n    return x[2] + float(os.getenv('BONUS')) * (x[2] > 4.9), x[:2]")
    for bonus in ("1", "2", "1"):
        monkeypatch.setenv("BONUS", bonus)
        outcome = cli(f"{OWN} --seeds 1")
    assert "already has all" in outcome.err
    assert fastqd.load("a.h5").table()["best"].round().tolist() == [6, 7]


def test_a_rebuilt_library_makes_a_new_condition(cli):
    write("""
        import ctypes
        library = ctypes.CDLL("./library.so")
        PLAIN
        def f(x):
            return library.level() * (x[2] > 4.9), x[:2]
    """)
    for level in (1, 2):
        Path("library.so").unlink(missing_ok=True)
        build_library(f"int level(void) {{ return {level}; }}")
        outcome = cli(f"{OWN} --seeds 1")
    assert "library.so changed" in outcome.err
    assert fastqd.load("a.h5").table()["best"].tolist() == [1, 2]


def test_an_untouched_function_resumes_in_another_process_and_folder():
    write("""
        from pathlib import Path
        import importlib, pydantic, time
        import config
        NAMES, STARTED = {"steel", "oak", "glass"}, time.time()
        class Options(pydantic.BaseModel):
            weight: float = 1.0
        PLAIN
        def f(x):
            x = x * Options().weight * importlib.import_module("math").cos(0)
            return x[2] * config.SCALE + len(NAMES) + float((Path(__file__).parent / "level.txt").read_text()), x[:2]
    """, "one/p.py")  # fmt: skip
    Path("one/config.py").write_text("SCALE = 2")
    Path("one/level.txt").write_text("3")
    command = [*FASTQD, *ELITES.split(), "--seeds=1", "-oa.h5", "--problem"]
    in_new_process([*command, "one/p.py:f"])
    shutil.copytree("one", "two")
    edit("def f(x):", 'def f(x):  # a comment\n    """And a docstring."""', "two/p.py")
    assert "already has all" in in_new_process([*command, "two/p.py:f"]).err


def closing_over(goal):
    @fastqd.problem(**BOX, compile=False)
    def near(x):
        return goal[0] + 0 * x[2], x[:2]

    return near


def wrapped(goal):
    def shifted(function):
        @functools.wraps(function)
        def wrapper(x):
            return goal[0], function(x)

        return wrapper

    return fastqd.problem(**BOX, compile=False)(shifted(lambda x: x[:2]))


class Goal:
    def __init__(self, goal):
        self.goal = goal

    def __call__(self, x):
        return self.goal[0], x[:2]


@pytest.mark.parametrize(
    "make",
    [
        closing_over,
        lambda goal: closing_over(np.array(goal)),
        wrapped,
        lambda goal: fastqd.problem(**BOX)(Goal(goal)),
        lambda goal: fastqd.problem(**BOX, compile=False)(functools.partial(lambda at, x: (at[0], x[:2]), goal)),
    ],
    ids=["tuple", "array", "decorator", "object", "partial"],
)
def test_functions_that_differ_in_what_they_hold_are_different_conditions(make):
    results = sweep([small_elites(problem=make((goal, 0.0))) for goal in (1.0, 2.0, 3.0)], workers=1)
    assert results.table()["best"].tolist() == [1, 2, 3]
    assert len(set(results.labels)) == 3


@pytest.mark.parametrize("declared_once", [True, False])
def test_a_loop_over_a_global_gives_each_condition_its_own_value(declared_once):
    definition = "@fastqd.problem(**BOX)\ndef f(x):\n    return goal + 0 * x[2], x[:2]\n"
    script = {"fastqd": fastqd, "BOX": BOX, "__name__": "__main__"}
    exec(definition, script)
    conditions = []
    for script["goal"] in (1.0, 2.0, 3.0):
        if not declared_once:
            exec(definition, script)
        conditions.append(small_elites(problem=script["f"]))
    assert sweep(conditions, workers=1).table()["best"].tolist() == [1, 2, 3]


def test_a_condition_that_is_listed_twice_is_run_once():
    problem = fastqd.problem(**BOX)(lambda x: (np.sum(np.cos(x)), x[:2]))
    assert len(sweep([small_elites(problem=problem), small_elites(problem=problem)])) == 1


def test_a_loop_that_changes_an_array_in_place_is_refused():
    goal, conditions = np.zeros(2), []
    for goal[0] in (1, 2):
        conditions.append(small_elites(problem=closing_over(goal)))
    with pytest.raises(fastqd.InputError, match="use a parameter"):
        sweep(conditions)


@pytest.mark.parametrize("inside", [False, True])
def test_each_file_has_its_own_helper_modules(inside, cli):
    for level, folder in enumerate(["easy", "hard"]):
        top, own = ("", "import config; ") if inside else ("import config", "")
        write(f"{top}\nPLAIN\ndef f(x):\n    {own}return config.LEVEL, x[:2]", f"{folder}/p.py")
        Path(folder, "config.py").write_text(f"LEVEL = {level}")
    cli(f"{ELITES} --problem easy/p.py:f,hard/p.py:f --seeds 2 -o a.h5")
    assert fastqd.load("a.h5").table()["best"].tolist() == [0, 0, 1, 1]


def test_setting_up_calls_a_slow_function_only_a_few_times():
    problem = write(
        "import time\nPLAIN\ndef f(x):\n    open('calls', 'a').write('.')\n    time.sleep(0.01)\n    return x[2], x[:2]"
    )
    function = fastqd.MapElites(problem=problem).problem
    capture_all([small_elites(problem=function, eta=eta) for eta in range(20)])
    assert len(Path("calls").read_text()) <= 5


def test_extending_needs_the_same_function(cli):
    write(BESIDE_A_PENALTY)
    cli(f"{OWN} --seeds 1")
    cli("extend a.h5 --seeds 2 --problem p.py:f")
    edit("WEIGHT = 5", "WEIGHT = 6")
    assert "WEIGHT changed" in cli("extend a.h5 --seeds 3 --problem p.py:f", status=2).err
    assert runs_by_condition() == [2]


PLACES = """
    import dataclasses, functools
    import helpers
    from helpers import imported
    NUMBER = {0}
    TABLE = {{"a": [1, ({1}, "b")]}}
    ARRAY = np.array([[0, 1], [2, {2}]])
    UNUSED = {11}  # {12}
    @dataclasses.dataclass
    class Part:
        mass: float = {3}
        def weight(self):
            return self.mass * {4}
    PART = Part({5})
    def make(value):
        return lambda: value
    closure = make({6})
    @functools.cache
    def cached():
        return {7}
    def unused():
        return {13}
    PLAIN
    def f(x):
        "{14}"
        if x[0] > 5:  # no input gets here
            return NUMBER + TABLE["a"] + ARRAY + PART.weight() + closure() + cached() + helpers.USED + imported() + {8}
        return x[2], x[:2]
"""
HELPERS = "USED = {9}\nINNER = {10}\nSPARE = {15}\ndef imported():\n    return INNER\n"
REACHED, ALL = 11, 16


def identity(values):
    Path("helpers.py").write_text(HELPERS.format(*values))
    return capture_all([small_elites(problem=write(PLACES.format(*values)))])[0].describe().id


@given(st.lists(st.integers(0, 9), min_size=ALL, max_size=ALL), st.integers(0, ALL - 1), st.floats(10, 11))
def test_only_an_edit_to_something_reachable_makes_a_new_condition(values, place, value):
    edited = [*values[:place], value, *values[place + 1 :]]
    assert (identity(values) != identity(edited)) == (place < REACHED)
