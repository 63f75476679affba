"""With no rules, every ONNX model comes back equal, also by way of a `.graph` file."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from support import BACKEND_DATA, apply, assert_same_outputs, node_tests, opgraft, through_text

NO_RULES = ""
# Field 1000 as a varint, 1001 as bytes, 1002 and 1003 as fixed numbers, and 1004 as a group that holds a varint.
UNKNOWN_FIELDS = bytes.fromhex("c03e07 ca3e026869 d53e01020304 d93e0102030405060708 e33e0801e43e")


def parse(graph, ir_version=10, opset=21):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]> {graph}')


def relu():
    return parse("g (float[n, 2] x) => (float[n, 2] y) { y = Relu(x) }")


def with_everything():
    return parse("""
        g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2] w = {1, 2}, float[n, 2] a> {
          [call] a = local.Scale<factor = 2.0>(x)
          y = If(c) <
            then_branch = t () => (float[n, 2] r) { r = Add(a, w) },
            else_branch = e () => (float[n, 2] r) { k = Constant<value = float[2] named {3, 4}>() r = Mul(a, k) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Scale <factor, unused: float = 1.5> (p) => (q) <float[n, 2] q> {
          f = Constant<value_float: float = @factor>()
          q = Mul(p, f)
        }""")


def messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from messages(inner)


def custom_node(*attributes):
    model = relu()
    model.graph.node[0].domain = "local"
    model.graph.node[0].attribute.extend(attributes)
    return model


def sparse(name):
    values = numpy_helper.from_array(np.array([1.5, 2.5], np.float32), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0, 3])), [2, 2])


def assert_comes_back(model):
    assert apply(model, NO_RULES) == model
    assert through_text(model) == model


def changed(models):
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda model: apply(model, NO_RULES), models.values())
        return [name for (name, model), result in zip(models.items(), results) if result != model]


def test_backend_data():
    models = {path.name + path.parent.name: onnx.load(path) for path in BACKEND_DATA.rglob("*.onnx")}
    assert models
    assert changed(models) == []


def test_node_tests():
    assert changed({case.name: case.model for case in node_tests()}) == []


def test_a_model_that_protobuf_wrote_keeps_its_bytes(tmp_path):
    onnx.save(with_everything(), tmp_path / "in.onnx")
    opgraft("apply", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "-r", "std/none")
    assert (tmp_path / "out.onnx").read_bytes() == (tmp_path / "in.onnx").read_bytes()


def test_docs_metadata_and_denotations_on_every_message():
    model = with_everything()
    for index, message in enumerate(list(messages(model))):
        fields = message.DESCRIPTOR.fields_by_name
        for name in {"doc_string", "denotation"} & set(fields):
            setattr(message, name, f"é\n{index}")
        if "metadata_props" in fields:
            for entry in {"key": "b", "value": str(index)}, {"key": "no value"}, {"key": "b", "value": ""}:
                message.metadata_props.add(**entry)
    model.producer_name, model.producer_version, model.domain, model.model_version = "p", "1", "d", -3
    assert_comes_back(model)


def test_unknown_fields_on_every_message():
    model = with_everything()
    model.metadata_props.add(key="k", value="v")
    for message in list(messages(model)):
        message.MergeFromString(UNKNOWN_FIELDS)
    assert_comes_back(model)


def test_empty_fields_differ_from_absent_ones():
    model = with_everything()
    for message in list(messages(model)):
        for field in message.DESCRIPTOR.fields:
            if not (field.is_repeated or field.message_type or field.containing_oneof or message.HasField(field.name)):
                setattr(message, field.name, field.default_value)
    assert_comes_back(model)


def test_absent_fields_stay_absent():
    model = custom_node(
        AttributeProto(name="no_type", i=3),
        AttributeProto(name="no_int", type=AttributeProto.INT),
        AttributeProto(name="no_float", type=AttributeProto.FLOAT),
        AttributeProto(name="no_string", type=AttributeProto.STRING),
        AttributeProto(name="no_tensor", type=AttributeProto.TENSOR),
        AttributeProto(name="nothing"),
    )
    model.ClearField("ir_version")
    model.graph.ClearField("name")
    model.opset_import[0].ClearField("domain")
    model.graph.output[0].ClearField("type")
    assert_comes_back(model)


def test_the_long_name_of_the_standard_domain():
    model = relu()
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert_comes_back(model)


def test_a_custom_domain_may_share_the_name_of_a_format():
    model = relu()
    model.opset_import[1].domain = model.graph.node[0].domain = "mx"
    model.graph.node[0].op_type = "Own"
    assert_comes_back(model)


def test_every_kind_of_attribute():
    tensor = helper.make_tensor("t", TensorProto.INT32, [2], [-1, 2])
    body = parse("b () => (r) { r = Neg(x) }").graph
    kind = helper.make_tensor_type_proto(TensorProto.FLOAT, [None, "n", 2], ["DATA_BATCH", "", ""])
    values = [1.5, -(2**63), b"\xff\x00", tensor, body, sparse("s"), kind]
    signalling_nan = AttributeProto(name="nan", type=AttributeProto.FLOAT)
    signalling_nan.MergeFromString(bytes.fromhex("150100a07f"))
    model = custom_node(
        *(helper.make_attribute(f"one{i}", value) for i, value in enumerate(values)),
        *(helper.make_attribute(f"two{i}", [value, value]) for i, value in enumerate(values)),
        *(AttributeProto(name=f"empty{kind}", type=kind) for kind in (6, 7, 8, 9, 10, 12, 14)),
        AttributeProto.FromString(b"\x0a\x06future\xa0\x01\x63"),
        signalling_nan,
    )
    assert apply(model, NO_RULES).SerializeToString() == model.SerializeToString()
    assert through_text(model).SerializeToString() == model.SerializeToString()


def test_every_kind_of_type():
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, [0, "n", None, -1, "?", ""])
    kinds = [
        tensor,
        helper.make_tensor_type_proto(TensorProto.FLOAT, []),
        helper.make_tensor_type_proto(TensorProto.FLOAT, None),
        helper.make_tensor_type_proto(99, [1]),
        helper.make_tensor_type_proto(TensorProto.UNDEFINED, [1]),
        helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [2, 2]),
        helper.make_optional_type_proto(helper.make_sequence_type_proto(tensor)),
        helper.make_map_type_proto(TensorProto.STRING, tensor),
        onnx.TypeProto(opaque_type={"domain": "d", "name": "n"}),
        onnx.TypeProto(sequence_type={}),
        onnx.TypeProto(),
    ]
    model = relu()
    model.graph.input.extend(helper.make_value_info(f"in{i}", kind) for i, kind in enumerate(kinds))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    assert_comes_back(model)


@pytest.mark.parametrize("count", [0, 1, 5, 3001])
def test_every_element_type_in_both_encodings(count):
    model = relu()
    for dtype in sorted(helper.get_all_tensor_dtypes()):
        if dtype == TensorProto.STRING:
            model.graph.initializer.append(helper.make_tensor("strings", dtype, [count], ["é"] * count))
            continue
        array = np.resize([1, -2, 0.5, 3, -1], count).astype(np.float32)
        with np.errstate(invalid="ignore"):
            array = array.astype(helper.tensor_dtype_to_np_dtype(dtype))
        model.graph.initializer.append(numpy_helper.from_array(array, f"raw{dtype}"))
        if array.dtype == ml_dtypes.float8_e8m0fnu:
            array = np.ones(count)
        model.graph.initializer.append(helper.make_tensor(f"typed{dtype}", dtype, [count], array))
    assert apply(model, NO_RULES).SerializeToString() == model.SerializeToString()
    assert through_text(model).SerializeToString() == model.SerializeToString()


def test_initializers_that_can_only_be_copied():
    model = relu()
    model.graph.initializer.add(name="future", data_type=99, dims=[2], raw_data=b"abc")
    model.graph.initializer.add(name="part", data_type=1, dims=[9], float_data=[1], segment={"begin": 0, "end": 1})
    model.graph.sparse_initializer.append(sparse("s"))
    model.graph.node.append(helper.make_node("Constant", [], ["c"], sparse_value=sparse("")))
    assert_comes_back(model)


@pytest.mark.parametrize("ir_version", [3, 4])
def test_initializers_and_inputs_keep_their_orders(ir_version):
    model = parse("g (float[1] b, float[1] x, float[1] a) => (float[1] y) { y = Sum(x, a, b, c) }", ir_version, 8)
    model.graph.initializer.extend(numpy_helper.from_array(np.ones(1, np.float32), name) for name in "acb")
    assert_comes_back(model)


def test_records_of_any_name():
    model = with_everything()
    model.graph.value_info.extend(helper.make_tensor_value_info(name, 1, None) for name in ["gone", "x", "a", "gone"])
    model.graph.node[1].attribute[0].g.value_info.append(helper.make_tensor_value_info("a", 1, [7, 2]))
    assert_comes_back(model)


def test_shadowed_names_skipped_operands_and_repeated_outputs():
    model = parse("""
        g (float[2] x, int64 n) => (float[2] y, float[2] y, float[2] x) {
          y = Loop(n, , x) <body = b (int64 i, bool c, float[2] x) => (bool c, float[2] r) { r = Clip(x, , ) }>
        }""")
    model.graph.node.append(helper.make_node("Two", ["x", ""], ["", "second", ""], domain="local"))
    assert_comes_back(model)


def annotated():
    """Each of the three inner values is named by something that is not a node."""
    model = parse(
        """
        g (float[2] x) => (float[2] y) <float[2] w = {1, 1}> {
          a = Neg(x)  p = Neg(a)  b = Neg(p)  q = Neg(b)  c = Neg(q)  r = Neg(c)  y = Mul(r, w)
        }""",
        11,
    )
    model.graph.quantization_annotation.add(tensor_name="a").quant_parameter_tensor_names.add(key="S", value="w")
    model.configuration.add(name="two", num_devices=2)
    model.graph.node[2].device_configurations.add(configuration_id="two").sharding_spec.add(tensor_name="b")
    training = model.training_info.add(algorithm=parse("step () => (float[2] next) { next = Sub(w, c) }").graph)
    training.update_binding.add(key="w", value="next")
    return model


def test_quantization_sharding_and_training():
    assert_comes_back(annotated())


def test_values_that_annotations_name_outlive_rules():
    rules = (
        'rule twice { match Neg(v @ Neg(x)) where name(v) in ["a", "b", "c"] emit x } rule one { match x * 1 emit x }'
    )
    assert apply(annotated(), rules) == annotated()


def test_overloads_of_a_function():
    model = with_everything()
    model.functions.append(model.functions[0])
    model.functions[1].overload = model.graph.node[0].overload = "other"
    assert_comes_back(model)


def test_packed_lists_and_fields_given_twice(tmp_path):
    model = custom_node()
    packed = b"\x0a\x01a" + b"\x42\x02\x01\x02" + b"\x40\x03" + b"\xa0\x01\x07"
    node = model.graph.node.pop().SerializeToString() + b"\x2a" + bytes([len(packed)]) + packed
    second_graph = b"\x3a" + bytes([len(node) + 2]) + b"\x0a" + bytes([len(node)]) + node
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString() + second_graph)
    result = apply(tmp_path / "in.onnx", NO_RULES)
    assert result == onnx.load(tmp_path / "in.onnx")
    assert result.graph.node[0].attribute[0].ints == [1, 2, 3]


def test_nodes_out_of_order_are_sorted():
    model = with_everything()
    model.graph.node.reverse()
    assert apply(model, NO_RULES) == with_everything()


def test_a_function_gains_the_domain_that_a_rule_emits():
    result = apply(with_everything(), "op acme.Times(a, b) -> c  rule r { match a * b emit acme.Times(a, b) }")
    assert "acme" in [opset.domain for opset in result.functions[0].opset_import]
    onnx.checker.check_model(result)


@pytest.mark.parametrize("ir_version", [3, 8])
def test_new_constants_are_valid_in_any_graph(ir_version):
    model = parse(
        """
        g (float[2] x, bool c) => (float[2] y) {
          a = Neg(x)
          y = If(c) <then_branch = t () => (float[2] r) { r = Neg(a) },
                     else_branch = e () => (float[2] s) { s = Abs(a) }>
        }""",
        ir_version,
        8,
    )
    result = apply(model, "rule r { match Neg(x) emit x * -1 }")
    assert [node.op_type for node in result.graph.node] == ["Mul", "If"]
    assert_same_outputs(model, result)
