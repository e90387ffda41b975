"""Programs as text."""

import re
from collections.abc import Iterable

import numpy as np

from fastqd.ant.opcodes import ARITY, IF_FOOD_AHEAD, LEFT, MAX_NODES, MOVE, NAMES, PROGN2, PROGN3, RIGHT
from fastqd.core.errors import InputError, unknown
from fastqd.core.notes import note
from fastqd.core.parsing import keyword
from fastqd.core.records import Array

_MIRRORED = {"turn-left": RIGHT, "turn-right": LEFT}
_OPCODES = {name: opcode for opcode, name in enumerate(NAMES)} | _MIRRORED
_OPCODES |= {"prog2": PROGN2, "prog3": PROGN3, "move-forward": MOVE, "move-ahead": MOVE}
_TOKEN = re.compile(r"[()]|[^\s(),]+")
_END = ""


class _Tokens:
    def __init__(self, text: str) -> None:
        self.text, self.matches = text, _TOKEN.finditer(text)
        self.advance()

    def advance(self) -> None:
        match = next(self.matches, None)
        self.current, self.offset = (match[0], match.start()) if match else (_END, len(self.text.rstrip()))

    def accept(self, token: str) -> bool:
        found = self.current == token
        if found:
            self.advance()
        return found

    def error(self, message: str) -> InputError:
        before = self.text[: self.offset].split("\n")
        return InputError(f"The program, line {len(before)}, column {len(before[-1]) + 1}: {message}")

    def unexpected(self, wanted: str, why: str = "") -> InputError:
        found = "the end" if self.current == _END else repr(self.current[:40])
        return self.error(f"expected {wanted} but found {found}{why}.")


def _takes(opcode: int) -> str:
    return f"; {NAMES[opcode]} takes {ARITY[opcode] or 'no'} arguments"


def parse_program(text: str) -> Array:
    """The opcodes of a program written as `(f a b)` or as `f(a, b)`, in any letter case."""
    tokens, mirrored = _Tokens(text.removeprefix("\ufeff")), False
    opcodes: list[int] = []
    open_calls: list[list[int]] = []  # an opcode, and the arguments that it still needs
    while open_calls or not opcodes:
        bracketed = tokens.accept("(")
        if tokens.current in ("(", ")", _END):
            raise tokens.unexpected("an action or a function", _takes(open_calls[-1][0]) if open_calls else "")
        name = keyword(tokens.current)
        if name not in _OPCODES:
            raise tokens.error("u" + str(unknown("name", tokens.current[:40], NAMES))[1:])
        if len(opcodes) == MAX_NODES:
            raise tokens.error(f"it has more than the limit of {MAX_NODES:,} nodes.")
        opcode, mirrored = _OPCODES[name], mirrored or name in _MIRRORED
        tokens.advance()
        if opcode >= IF_FOOD_AHEAD and not bracketed and not tokens.accept("("):
            raise tokens.unexpected("'('", _takes(opcode))
        opcodes.append(opcode)
        if open_calls:
            open_calls[-1][1] -= 1
        if bracketed or opcode >= IF_FOOD_AHEAD:
            open_calls.append([opcode, ARITY[opcode]])
        while open_calls and open_calls[-1][1] == 0:
            if not tokens.accept(")"):
                raise tokens.unexpected("')'", _takes(open_calls[-1][0]))
            open_calls.pop()
    if tokens.current != _END:
        raise tokens.unexpected("the end")
    if mirrored:
        note("DEAP's example mirrors the turns, so turn_left is read as right and vice versa.")
    return np.array(opcodes, np.uint8)


def format_program(opcodes: Iterable[int]) -> str:
    """A program in lil-gp's notation."""
    words, needed = [], []
    for opcode in opcodes:
        if ARITY[opcode]:
            words.append("(" + NAMES[opcode])
            needed.append(ARITY[opcode])
            continue
        closed = 0
        while needed and needed[-1] == 1:
            needed.pop()
            closed += 1
        if needed:
            needed[-1] -= 1
        words.append(NAMES[opcode] + ")" * closed)
    return " ".join(words)
