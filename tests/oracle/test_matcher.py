"""The matcher and its index against a slow, obvious matcher, on seeded random graphs and patterns."""

import itertools
import json
import random

import pytest

from support import opgraft

ARITY = {"Add": 2, "Mul": 2, "Sub": 2, "Neg": 1, "Abs": 1}
COMMUTES = {"Add", "Mul"}
NUMBERS = [2, 3]


def random_graph(rng):
    """Each name with its op and operands, which are names or numbers."""
    graph, names = {}, ["x", "z"]
    for index in range(150):
        op = rng.choice(list(ARITY))
        operands = [rng.choice(names[-3:]), rng.choice(names[-3:] + NUMBERS)][: ARITY[op]]
        graph[f"v{index}"] = (op, *rng.sample(operands, len(operands)))
        names.append(f"v{index}")
    return graph


def random_pattern(rng, depth, is_root=True):
    if not is_root and (depth == 0 or rng.random() < 0.3):
        return rng.choice(["_a", "_b", "_c", *NUMBERS])
    if rng.random() < 0.15:
        return ("|", random_pattern(rng, depth, is_root), random_pattern(rng, depth, is_root))
    op = rng.choice(list(ARITY))
    operands = [random_pattern(rng, depth - 1, False) for _ in range(ARITY[op])]
    return (op, *operands) if any(not isinstance(each, int) for each in operands) else (op, "_a", *operands[1:])


def text(term):
    if not isinstance(term, tuple):
        return str(term)
    op, *operands = term
    return f"({' | '.join(map(text, operands))})" if op == "|" else f"{op}({', '.join(map(text, operands))})"


def matches(graph, pattern, value, bound):
    """Yields the bindings of each way in which the pattern matches."""
    if isinstance(pattern, int):
        yield from [bound] * (pattern == value)
    elif isinstance(pattern, str):
        yield from [{**bound, pattern: value}] * (bound.get(pattern, value) == value)
    elif pattern[0] == "|":
        for side in pattern[1:]:
            yield from matches(graph, side, value, bound)
    elif value in graph and graph[value][0] == pattern[0]:
        op, *operands = graph[value]
        for order in itertools.permutations(operands) if op in COMMUTES else [operands]:
            ways = [bound]
            for part, operand in zip(pattern[1:], order):
                ways = [more for way in ways for more in matches(graph, part, operand, way)]
            yield from ways


@pytest.mark.parametrize("seed", range(40))
def test_each_rule_fires_at_exactly_the_nodes_that_it_matches(seed, tmp_path):
    rng = random.Random(seed)
    graph = random_graph(rng)
    patterns = [random_pattern(rng, 3) for _ in range(40)]
    lines = "".join(f"let {name} = {text(node)}\n" for name, node in graph.items())
    (tmp_path / "m.graph").write_text(f"graph m(x: f32[2], z: f32[2]) {{ {lines} emit ({', '.join(graph)}) }}")
    # These rules only add outputs, so each sees the graph as it was given.
    rules = [
        f'rule r{i} {{ match v @ shared {text(p)}  output "r{i} " ++ name(v) = v }}' for i, p in enumerate(patterns)
    ]
    (tmp_path / "m.rules").write_text(
        "\n".join(rules) + f"pipeline main {{ repeat {{ {', '.join(f'r{i}' for i in range(40))} }} }}"
    )
    report = json.loads(opgraft("apply", "m.graph", "-r", "m.rules", "--dry-run", "--json", cwd=tmp_path).stdout)
    expected = {
        f"r{i}": sum(any(True for _ in matches(graph, p, v, {})) for v in graph) for i, p in enumerate(patterns)
    }
    assert report["rules"] == expected and sum(expected.values()) > 0
