"""The ant's instruction set, and the limits and measures of its programs. The opcodes are part of the file format."""

LEFT, RIGHT, MOVE, IF_FOOD_AHEAD, PROGN2, PROGN3 = range(6)
NAMES = ("left", "right", "move", "if-food-ahead", "progn2", "progn3")
ARITY = (0, 0, 0, 2, 2, 3)
MAX_NODES = 1_000_000
MAX_RANDOM_DEPTH = 10  # of a first program, or a mutation's new subtree
MEASURES = ("size", "turns", "depth", "conditions")  # of a program, for the axes of a grid
