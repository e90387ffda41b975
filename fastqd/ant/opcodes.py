"""The ant's instruction set. The numbers are part of the file format."""

LEFT, RIGHT, MOVE, IF_FOOD_AHEAD, PROGN2, PROGN3 = range(6)
NAMES = ("left", "right", "move", "if-food-ahead", "progn2", "progn3")
ARITY = (0, 0, 0, 2, 2, 3)
MAX_NODES = 1_000_000
