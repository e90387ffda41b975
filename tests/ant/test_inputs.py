"""Programs and trails as people write them, and the generated trails."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastqd
from fastqd.ant.generator import LINKS, generate_trails
from fastqd.ant.program import format_program, parse_program
from fastqd.ant.trail import BUILT_IN, load_trail, parse_trail
from tests.ant.test_walking import FOLLOWER, trees
from tests.support import reference
from tests.twins import ant as twin


@pytest.mark.parametrize(
    "text",
    [
        "(IF-FOOD-AHEAD MOVE\r\n   (PROGN2 LEFT RIGHT))\r\n",
        "\ufeff(if-food-ahead (move) (progn2 (left) (right)))",
        "If_Food_Ahead(Move_Ahead, Prog2(Left, Right))",
        "if_food_ahead(move_forward, prog2(turn_right, turn_left))",
    ],
)
def test_notations(text, capsys):
    assert format_program(parse_program(text)) == "(if-food-ahead move (progn2 left right))"
    assert ("mirrors" in capsys.readouterr().err) == ("turn_" in text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected an action or a function but found the end"),
        ("(progn2 move\n  mvoe)", "line 2, column 3: unknown name 'mvoe'; did you mean 'move'"),
        ("(progn2 move)", "column 13.*progn2 takes 2 arguments"),
        ("(progn2 move move move)", "column 19: expected '\\)'"),
        ("move left", "column 6: expected the end"),
    ],
)
def test_malformed_programs(text, message):
    with pytest.raises(fastqd.InputError, match=message):
        parse_program(text)


@given(trees)
def test_a_program_reads_back(tree):
    assert format_program(parse_program(twin.text(tree))) == twin.text(tree)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*twin.NAMES, *"(),\n "]) | st.text(max_size=2), max_size=14).map(" ".join))
def test_any_text_is_a_whole_program_or_a_clear_error(text):
    with contextlib.suppress(fastqd.InputError):
        opcodes = parse_program(text)
        assert sum(twin.ARITY[twin.NAMES[opcode]] for opcode in opcodes) == len(opcodes) - 1


@pytest.mark.parametrize(("name", "count"), list(zip(BUILT_IN, (89, 89, 157), strict=True)))
def test_built_in_trails(name, count):
    cells = {(int(row["x"]), int(row["y"])) for row in reference("trail-cells.csv") if row["trail"] == name}
    assert set(load_trail(name).pellets) == cells
    assert len(cells) == count


@pytest.mark.parametrize(
    "text",
    [
        "4 4\n.#..\n....\n..##\n....\n",
        "4 4\n #\n\n  ##",
        "\ufeff\r\n4 4  \r\n.#..  \r\n\r\n..##\r\n\r\n\r\n\r\n",
        "S#..\n....\n.. ##\n....\n",
        "\ns#..\r\n\r\n....\r\n..##\r\n....  \r\n",
    ],
)
def test_trail_files_as_people_save_them(text):
    Path("my tr\u00e4il.txt").write_bytes(text.encode())
    assert load_trail("my tr\u00e4il.txt") == fastqd.Trail("same", 4, 4, [(1, 0), (2, 2), (3, 2)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("2 2\n.#\n.x", "line 3, column 2: 'x'"),
        ("2 1\n.#\n.#", "line 3, column 1: this row is below"),
        ("2 1\n.##", "column 3: this cell is beyond"),
        ("2 2\n#", "food under the ant's start"),
        ("S#\nS.", "second start"),
        ("S#.\n..", "line 2: this row has 2 cells"),
        ("2 2\n..", "0 pellets"),
        ("99999 2\n.#", "from 1 to 1,024"),
    ],
)
def test_malformed_trails(text, message):
    with pytest.raises(fastqd.InputError, match=message):
        parse_trail("t", text)


@settings(max_examples=400)
@given(st.sampled_from(["", "3 3\n", "0 2\n"]), st.text("#.S \n\r\t1", max_size=20) | st.text(max_size=8))
def test_any_text_is_a_trail_that_reads_back_or_a_clear_error(header, body):
    try:
        trail = parse_trail("t", header + body)
    except fastqd.InputError:
        return
    assert parse_trail("t", trail.text) == trail


def test_generated_trails_follow_the_rules():
    trails = generate_trails(100, 0).trails
    assert generate_trails(5, 0).trails == trails[:5] != generate_trails(5, 1).trails
    for trail in trails:
        walk = fastqd.walk(FOLLOWER, trail, 2000)
        assert 30 <= len(trail.pellets) <= 89
        assert walk.solved
        path = walk.path[: walk.last_meal + 1]
        route = path[np.r_[True, np.diff(path, axis=0).any(axis=1)]]
        gaps = np.abs(route[:, None] - route)
        touching = np.minimum(gaps, 32 - gaps).sum(axis=2) <= 1
        assert not np.triu(touching, 2).any()


def test_the_generators_links_are_santa_fes():
    walk = fastqd.walk(FOLLOWER, "santa-fe", 407)
    meals, links = 1 + np.flatnonzero(np.diff(walk.eaten)), []
    for before, after in zip(meals, meals[1:], strict=False):  # noqa: RUF007
        moves = np.diff(walk.path[before : after + 1], axis=0).any(axis=1).sum()
        links.append((moves - 1, tuple(walk.headings[before]) != tuple(walk.headings[after])))
    assert {link: links.count(link) for link in links} == LINKS
