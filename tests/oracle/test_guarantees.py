"""The engine's guarantees that show only in files: names, metadata, imports, functions and repeatable bytes."""

import onnx

from support import apply, assert_same_outputs, op_counts

EXPAND = "rule expand { match Softsign(x)  emit x / (Abs(x) + 1) }"


def parse(text, imports='"": 17'):
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def test_emitting_an_op_of_another_domain_imports_it():
    after = apply(parse("g (float[2] x) => (float[2] y) { y = Sin(x) }"), "rule r { match Sin(x)  emit acme.Sine(x) }")
    assert [(each.domain, each.version) for each in after.opset_import] == [("", 17), ("acme", 1)]


def test_a_new_value_takes_over_names_and_metadata():
    before = parse("g (float[2] x) => (float[2] y) <float[2] inner> { inner = Softsign(x)  y = Sin(inner) }")
    node = before.graph.node[0]
    node.name, node.doc_string = "soft", "why it is here"
    node.metadata_props.add(key="source", value="model.py:7")
    after = apply(before, EXPAND)
    (heir,) = [each for each in after.graph.node if each.output == ["inner"]]
    assert (heir.name, heir.doc_string, heir.metadata_props) == (node.name, node.doc_string, node.metadata_props)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    assert after.graph.value_info == before.graph.value_info


def test_new_names_avoid_every_name_in_the_model():
    plain = parse("g (float[2] x) => (float[2] y) { y = Softsign(x) }")
    plain.graph.node[0].name = "soft"
    first = apply(plain, EXPAND)
    wanted = [name for node in first.graph.node for name in node.output if name != "y"]
    wanted += [tensor.name for tensor in first.graph.initializer]
    for name, node in zip(wanted, first.graph.node):
        plain.graph.node.append(
            onnx.helper.make_node("Cos", ["x"], [name], name=node.name + "x" * (node.name == "soft"))
        )
        plain.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]))
    after = apply(plain, EXPAND)
    assert len({node.name for node in after.graph.node}) == len(after.graph.node) == 6
    assert_same_outputs(plain, after)


def test_an_unknown_dim_is_never_saved():
    before = parse("g (float[?] x) => (float[?] y) { s = Softsign(x)  y = Sin(s) }")
    after = apply(before, EXPAND)
    dims = [d for value in (*after.graph.value_info, *after.graph.output) for d in value.type.tensor_type.shape.dim]
    assert dims and not any(d.dim_param or d.HasField("dim_value") for d in dims)


def test_a_shared_constant_is_not_changed_for_its_other_reader():
    before = parse("""g (float[1, 2] x) => (float[1, 2] a, float[1, 2] b) <float[2, 2] w = {1, 2, 3, 4}, float k = {2}>
        { m = MatMul(x, w)  a = Mul(m, k)  b = MatMul(x, w) }""")
    after = apply(before, "rule r { match MatMul(x, w: const) * (s: number)  emit MatMul(x, w * s) }")
    assert op_counts(after) == {"MatMul": 2}
    assert_same_outputs(before, after)


def test_rules_reach_into_functions_but_do_not_read_their_attributes():
    before = parse(
        """g (float[2] x) => (float[2] y) { y = local.F <slope = 0.5> (x) }
        <domain: "local", opset_import: ["": 17]>
        F <slope> (p) => (q) { s = Softsign(p)  q = LeakyRelu <alpha: float = @slope> (s) }""",
        '"": 17, "local": 1',
    )
    after = apply(before, EXPAND, "rule r { match LeakyRelu(x, alpha = 0.01)  emit Max(x, x * 0.01) }")
    assert op_counts(after)["Softsign"] == 0 and op_counts(after)["LeakyRelu"] == 1
    assert_same_outputs(before, after)


def test_the_same_input_gives_the_same_bytes():
    lines = " ".join(f"s{i} = Softsign(x)  t{i} = Softsign(s{i})" for i in range(50))
    before = parse(f"g (float[2] x) => (float[2] y) {{ {lines}  y = Sum({', '.join(f't{i}' for i in range(50))}) }}")
    assert len({apply(before, EXPAND, "std/optimize").SerializeToString() for _ in range(5)}) == 1
