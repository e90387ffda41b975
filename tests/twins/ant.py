"""The ant study with nested tuples and an interpreter. Every program is walked, and every distance is measured."""

from itertools import accumulate, combinations
from types import SimpleNamespace

from tests.twins.random import below, draw, key_of, unit

ARITY = {"left": 0, "right": 0, "move": 0, "if-food-ahead": 2, "progn2": 2, "progn3": 3}
NAMES = list(ARITY)


def text(tree):
    return f"({tree[0]} {' '.join(map(text, tree[1:]))})" if tree[1:] else tree[0]


def subtrees(tree):
    """In prefix order."""
    return [tree, *(part for child in tree[1:] for part in subtrees(child))]


def depth(tree):
    return max((1 + depth(child) for child in tree[1:]), default=0)


def replaced(tree, point, new):
    if point == 0:
        return new
    children, point = [], point - 1
    for child in tree[1:]:
        size = len(subtrees(child))
        children.append(replaced(child, point, new) if 0 <= point < size else child)
        point -= size
    return (tree[0], *children)


def walk(tree, trail, steps):
    """The pellets eaten, in order."""
    food, eaten, (x, y), dx, dy, left = set(trail.pellets), [], trail.start, 1, 0, steps

    def run(node):
        nonlocal x, y, dx, dy, left
        ahead = (x + dx) % trail.width, (y + dy) % trail.height
        if node[0] == "if-food-ahead":
            run(node[1] if ahead in food else node[2])
        elif node[1:]:
            for child in node[1:]:
                run(child)
        elif left:
            left -= 1
            if node[0] == "move":
                x, y = ahead
                if ahead in food:
                    food.remove(ahead)
                    eaten.append(ahead)
            else:
                dx, dy = (dy, -dx) if node[0] == "left" else (-dy, dx)

    while left:
        run(tree)
    return eaten


def distance(one, other):
    return sum(a != b for a, b in zip(one, other, strict=False)) + abs(len(one) - len(other))


def random_tree(key, least, most):
    limit, full, count = least + below(draw(key, 0), most - least + 1), draw(key, 0) % 2, 0

    def grow(level):
        nonlocal count
        count += 1
        choices = NAMES[:3] if level == limit else NAMES[3:] if full else NAMES
        name = choices[below(draw(key, count), len(choices))]
        return (name, *(grow(level + 1) for _ in range(ARITY[name])))

    return grow(0)


def first_population(s, key):
    trees, tries = [], 0
    while len(trees) < s.population:
        tree, tries = random_tree(draw(key, tries), s.initial_min_depth, s.initial_max_depth), tries + 1
        if depth(tree) <= s.max_depth and tree not in trees:
            trees.append(tree)
    return [SimpleNamespace(tree=tree, fresh=True, novelty=0.0, score=0.0) for tree in trees]


def select(s, population, key):
    """A parent for each child, and one more for a last crossover."""
    children, size = range(s.population + 1), s.tournament_size
    if s.selection == "tournament":
        rivals = [[population[below(draw(key, c * size + i), s.population)] for i in range(size)] for c in children]
        return [max(some, key=lambda each: each.score) for some in rivals]
    top = max(len(s.trail.pellets), *(each.score for each in population))
    ranked = sorted(population, key=lambda each: each.score - top)
    weights = [1 / (1 + (top - each.score)) for each in ranked]
    if s.selection == "over-selection":
        share, before = 320 / s.population if s.population >= 320 else 0.32, [0.0, *accumulate(weights)]
        weights = [w * (0.8 if b >= (1 - share) * before[-1] else 0.2) for w, b in zip(weights, before, strict=False)]
    wheel = list(accumulate(weights))
    spins = [unit(draw(key, child)) * wheel[-1] for child in children]
    return [next(each for each, end in zip(ranked, wheel, strict=True) if end > spin) for spin in spins]


def pick_point(s, tree, key):
    parts = subtrees(tree)
    wants_function = len(parts) > 1 and unit(key) < s.function_rate
    points = (below(draw(key, tries), len(parts)) for tries in range(10**9))
    return next(point for point in points if (len(parts[point]) > 1) == wants_function)


def breed(s, parents, children_key):
    def child_of(parent, tree=None):
        if tree is None or depth(tree) > s.max_depth:
            return SimpleNamespace(**vars(parent) | {"fresh": s.rescore_copies})
        return SimpleNamespace(**vars(parent) | {"tree": tree, "fresh": True})

    children = []
    while len(children) < s.population:
        key, (parent, mate) = draw(children_key, len(children)), parents[len(children) : len(children) + 2]
        operator, point = unit(draw(key, 0)), pick_point(s, parent.tree, draw(key, 1))
        if operator < s.crossover_rate:
            other = pick_point(s, mate.tree, draw(key, 3))
            children.append(child_of(parent, replaced(parent.tree, point, subtrees(mate.tree)[other])))
            children.append(child_of(mate, replaced(mate.tree, other, subtrees(parent.tree)[point])))
        elif operator < s.crossover_rate + s.mutation_rate:
            new = random_tree(draw(key, 2), 0, s.mutation_depth)
            children.append(child_of(parent, replaced(parent.tree, point, new)))
        else:
            children.append(child_of(parent))
    return children[: s.population]


def offer_to_fixed(s, archive, each):
    if len(archive) < s.archive_size:
        archive += [each.behavior] * (each.novelty > 0)
        return
    closest, slot = min((distance(a, b), i) for (i, a), (_, b) in combinations(enumerate(archive), 2))
    if each.novelty > closest:
        archive[slot] = each.behavior


def find_novelty(s, source, population, archive, key):
    if source == "knn-novelty":
        for each in population:
            others = [other.behavior for other in population if other is not each] + archive
            nearest = sorted(distance(each.behavior, other) for other in others)[: s.neighbors]
            each.novelty, each.fresh = sum(nearest) / len(nearest), True
        archive += [each.behavior for i, each in enumerate(population) if unit(draw(key, i)) < s.archive_rate]
    elif source.endswith("-archive"):
        for each in (each for each in population if each.fresh):
            each.novelty = min((distance(each.behavior, member) for member in archive), default=each.food)
            if source == "fixed-archive":
                offer_to_fixed(s, archive, each)
            elif each.novelty > s.min_distance or not archive:
                archive.append(each.behavior)


def score_of(s, each, generation):
    if s.method == "custom":
        return s.score.function(each.food, each.novelty, len(subtrees(each.tree)), generation)
    weight = {"quality": 0, "combined": s.novelty_weight}.get(s.method, 1)
    return weight * each.novelty + (1 - weight) * each.food


def bin_of(s, tree):
    """In whole numbers, so that edges are exact."""
    names = [part[0] for part in subtrees(tree)]
    turns, actions = names.count("left") + names.count("right"), sum(not ARITY[name] for name in names)
    shares = {
        "size": (len(names), s.size_range),
        "depth": (depth(tree), s.max_depth + 1),
        "turns": (turns, actions),
        "conditions": (names.count("if-food-ahead"), max(1, len(names) - actions)),
    }
    return tuple(min(n - 1, shares[m][0] * n // shares[m][1]) for m, n in zip(s.measures, s.bins, strict=True))


def evolve(s, seed):
    """Yield each generation's population, archive, grid and champion. `s` has the settings as attributes."""
    source = {"combined": "fixed-archive", "custom": s.novelty}.get(s.method, s.method)
    population, archive, grid, champion = [], [], {}, None
    for generation in range(s.generations + 1):
        parents_key, children_key, archive_key = (draw(draw(key_of(seed), generation), i) for i in range(3))
        if generation == 0 or s.method == "random":
            population = first_population(s, children_key)
        elif s.method == "map-elites":
            elites = list(grid.values())
            parents = [elites[below(draw(parents_key, i), len(elites))] for i in range(s.population + 1)]
            population = breed(s, parents, children_key)
        else:
            population = breed(s, select(s, population, parents_key), children_key)
        for each in population:
            each.behavior = walk(each.tree, s.trail, s.steps)
            each.food = len(each.behavior)
        find_novelty(s, source, population, archive, archive_key)
        for each in population:
            if s.method == "map-elites":
                if (place := bin_of(s, each.tree)) not in grid or each.food > grid[place].food:
                    grid[place] = each
            elif each.fresh and s.method != "random":
                each.score = score_of(s, each, generation)
            if champion is None or each.food > champion[1].food:
                champion = generation, each
        yield population, list(archive), dict(grid), champion
        if champion[1].food == len(s.trail.pellets):
            return
