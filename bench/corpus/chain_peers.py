"""The hard-sigmoid rule of `chain.py` in two other engines.

usage: chain_peers.py IN.onnx OUT.onnx    rewrites with onnxscript, and prints its seconds and its count as JSON
"""

import json
import sys
import time

TENSOR = "tensor<?x8xf32>"
CONSTANTS = {"two": "2.0", "three": "3.0", "six": "6.0", "sixth": "0.166666"}


def pdl_operation(name: str, kind: str, *operands: str, attributes: str = "") -> str:
    listed = f"({', '.join(operands)} : {', '.join(['!pdl.value'] * len(operands))})" if operands else ""
    operation = f'%{name}_op = operation "g.{kind}"{listed} {attributes} -> (%t : !pdl.type)\n'
    return operation + f"%{name} = result 0 of %{name}_op\n"


def pdl_constant(name: str) -> str:
    value = f"%{name}_value = attribute = {CONSTANTS[name]} : f32\n"
    return value + pdl_operation(name, "const", attributes=f'{{"value" = %{name}_value}}')


def pdl_rule(*addends: str) -> str:
    return "".join(
        [
            "pdl.pattern : benefit(1) {\n%t = type\n%x = operand\n",
            *map(pdl_constant, ["three", "six", "sixth"]),
            pdl_operation("a", "add", *addends),
            pdl_operation("r", "relu", "%a"),
            pdl_operation("m", "min", "%r", "%six"),
            pdl_operation("s", "mul", "%m", "%sixth"),
            'rewrite %s_op {\n%h = operation "g.hsigmoid"(%x : !pdl.value) -> (%t : !pdl.type)\n',
            "replace %s_op with %h\nerase %m_op\nerase %r_op\nerase %a_op\n}\n}\n",
        ]
    )


def mlir_chain(blocks: int) -> str:
    """The graph and the rule, for `mlir-opt --allow-unregistered-dialect --test-pdl-bytecode-pass`."""
    lines = ["module @patterns {", pdl_rule("%x", "%three"), pdl_rule("%three", "%x"), "}", "module @ir {"]
    lines.append(f'%x = "g.input"() : () -> {TENSOR}')
    lines += [f'%{name} = "g.const"() {{value = {value} : f32}} : () -> {TENSOR}' for name, value in CONSTANTS.items()]
    x = "%x"
    for i in range(blocks):
        addend = "%two" if i % 4 == 3 else "%three"
        for result, kind, operands in [
            ("a", "add", [x, addend] if i % 2 else [addend, x]),
            ("r", "relu", [f"%a{i}"]),
            ("m", "min", [f"%r{i}", "%six"]),
            ("s", "mul", [f"%m{i}", "%sixth"]),
            ("y", "sub", [f"%s{i}", x]),
        ]:
            types = ", ".join([TENSOR] * len(operands))
            lines.append(f'%{result}{i} = "g.{kind}"({", ".join(operands)}) : ({types}) -> {TENSOR}')
        x = f"%y{i}"
    return "\n".join([*lines, f'"g.output"({x}) : ({TENSOR}) -> ()', "}"])


def run_onnxscript(source: str, target: str) -> None:
    import onnx_ir
    from onnxscript.rewriter import pattern

    rule = pattern.RewriteRule(
        lambda op, x: op.Mul(op.Min(op.Relu(op.Add(x, 3.0)), 6.0), 1 / 6),
        lambda op, x: op.HardSigmoid(x, alpha=1 / 6, beta=0.5),
    )
    start = time.perf_counter()
    model = onnx_ir.load(source)
    loaded = time.perf_counter()
    fused = pattern.RewriteRuleSet([rule], commute=True).apply_to_model(model)
    rewritten = time.perf_counter()
    onnx_ir.save(model, target)
    seconds = {"load": loaded - start, "rewrite": rewritten - loaded, "save": time.perf_counter() - rewritten}
    print(json.dumps({"seconds": seconds, "fused": fused}))


if __name__ == "__main__":
    run_onnxscript(*sys.argv[1:])
