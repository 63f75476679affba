"""Small random networks that read across time in all the ways that Kaldi's descriptors allow."""

import random

WIDTH = 2


def random_config(seed: int) -> str:
    """Kaldi refuses some of them, such as a recurrence that has no first frame."""
    chance = random.Random(seed)
    layers = [f"n{i}" for i in range(chance.randint(1, 5))]
    kind = chance.choice(["forward", "forward", "backward", "mixed", "switching"])

    def shifted(node: str, offsets: range) -> str:
        t = chance.choice(offsets)
        return f"Offset({node}, {t})" if t else node

    def part(earlier: list[str]) -> str:
        def plain() -> str:
            return shifted(chance.choice(earlier), range(-3, 3))

        if kind == "switching":
            return chance.choice([plain(), f"Switch({plain()}, {plain()})", f"Round({plain()}, 3)"])
        offsets = {"forward": range(-4, 0), "backward": range(1, 4), "mixed": range(-3, 4)}[kind]
        guarded = f"IfDefined({shifted(chance.choice(['input', *layers]), offsets)})"
        others = [
            f"Sum({plain()}, {guarded})",
            f"IfDefined(Sum({plain()}, {plain()}))",
            f"Failover({plain()}, {plain()})",
        ]
        return chance.choice([plain(), plain(), plain(), guarded, guarded, f"Scale(0.5, {plain()})", *others])

    lines = [f"input-node name=input dim={WIDTH}", f"component name=tanh type=TanhComponent dim={WIDTH}"]
    for i, name in enumerate(layers):
        parts = [part(["input", *layers[:i]]) for _ in range(chance.randint(1, 3))]
        lines += [
            f"component name={name} type=AffineComponent input-dim={WIDTH * len(parts)} output-dim={WIDTH}",
            f"component-node name={name}.sum component={name} input=Append({', '.join(parts)})",
            f"component-node name={name} component=tanh input={name}.sum",
        ]
    return "\n".join([*lines, f"output-node name=output input={shifted(layers[-1], range(-2, 3))}", ""])
