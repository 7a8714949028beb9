"""Other sizes for a program's `?`s, and the flags that run it at each from one compilation."""

import math
import random

from .builder import MOST_ELEMENTS


def spell(shapes):
    return ["x".join(map(str, shape)) for shape in shapes]


def propose(program):
    """Shapes for the arguments with a `?`, the drawn ones first. The program may refuse some."""
    choose = random.Random(f"sizes {program.recipe.seed}")
    drawn = sorted({size for axes in program.axes for size, is_open in axes if is_open})
    changes = [{}]
    for _ in range(4 if drawn else 0):
        size, other = choose.choice(drawn), choose.choice(drawn)
        changes += [{size: choose.choice(pair)} for pair in [(0, 1), (1, other), (2 * size, 8)]]
        changes.append({each: each + choose.choice([0, 0, 1, 3, 130]) for each in drawn})

    def apply(change, one=None):
        def get(place, size):
            return change.get(size, size) if one in (None, place) else size

        return tuple(
            tuple(get((i, j), size) if is_open else size for j, (size, is_open) in enumerate(axes))
            for i, axes in enumerate(program.axes)
        )

    # Sizes that only happen to be equal also change apart.
    places = [(i, j) for i, axes in enumerate(program.axes) for j in range(len(axes))]
    found = [apply(change) for change in changes]
    found += [apply(change, choose.choice(places)) for change in changes[1:]]
    small = [each for each in found if all(math.prod(x) <= 3 * MOST_ELEMENTS for x in each)]
    return list(dict.fromkeys(small))


def cover(runs):
    """The `--shape` flags whose ranges take all of `runs`."""
    arguments = [zip(*shapes, strict=True) for shapes in zip(*runs, strict=True)]
    ranges = [[f"{min(sizes)}..{max(sizes)}" for sizes in axes] for axes in arguments]
    return [f"--shape={shape}" for shape in spell(ranges)]


def at(shapes):
    return f"--at={','.join(spell(shapes))}"
