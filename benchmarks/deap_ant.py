"""A quality run in DEAP, at the study's sizes. Like DEAP's own example, it compiles each tree to closures."""

import operator
import random

from deap import algorithms, base, creator, gp, tools

from fastqd.ant.trail import load_trail

TRAIL, STEPS = load_trail("santa-fe"), 400
PELLETS = frozenset(complex(x, y) for x, y in TRAIL.pellets)


class Ant:
    def ahead(self):
        cell = self.cell + self.heading
        return complex(cell.real % TRAIL.width, cell.imag % TRAIL.height)

    def turn(self, by):
        self.heading *= by
        self.steps += 1

    def move(self):
        self.cell = self.ahead()
        self.steps += 1
        if self.steps <= STEPS:
            self.food.discard(self.cell)

    def food_eaten(self, program):
        self.cell, self.heading, self.steps, self.food = 0j, 1 + 0j, 0, set(PELLETS)
        while self.steps < STEPS:
            program()
        return (len(PELLETS) - len(self.food),)


def in_turn(*parts):
    def block():
        for part in parts:
            part()

    return block


def run(seed):
    ant, primitives = Ant(), gp.PrimitiveSet("ant", 0)
    primitives.addPrimitive(lambda yes, no: lambda: (yes if ant.ahead() in ant.food else no)(), 2, "sense")
    primitives.addPrimitive(in_turn, 2, "two")
    primitives.addPrimitive(in_turn, 3, "three")
    for name, action in {"left": lambda: ant.turn(-1j), "right": lambda: ant.turn(1j), "move": ant.move}.items():
        primitives.addTerminal(action, name)
    if not hasattr(creator, "Program"):
        creator.create("Food", base.Fitness, weights=(1.0,))
        creator.create("Program", gp.PrimitiveTree, fitness=creator.Food)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda tree: ant.food_eaten(gp.compile(tree, primitives)))
    toolbox.register("select", tools.selTournament, tournsize=7)
    toolbox.register("mutate", gp.mutUniform, expr=lambda pset, type_: gp.genHalfAndHalf(pset, 0, 4), pset=primitives)
    toolbox.decorate("mutate", gp.staticLimit(operator.attrgetter("height"), 17))
    random.seed(seed)
    population = [creator.Program(gp.genHalfAndHalf(primitives, 2, 6)) for _ in range(1000)]
    algorithms.eaSimple(population, toolbox, cxpb=0, mutpb=0.9, ngen=50, verbose=False)
