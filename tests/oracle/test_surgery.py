"""The options of `apply` that change a model's interface, against ONNX Runtime and OpenVINO."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.parser import parse_model

from ir_support import apply_ir, compiled, from_onnx, layer_counts, save
from support import apply, assert_close, assert_same_outputs, op_counts, opgraft, random_feeds, run_ort


def model_of(text: str, **weights: tuple[int, ...]) -> onnx.ModelProto:
    """With random weights of the given shapes, and with every shape recorded, as exporters leave a model."""
    model = parse_model('<ir_version: 10, opset_import: ["": 18, "acme": 1, "local": 1]>' + text)
    random = np.random.default_rng(1)
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(random.normal(0, 0.2, shape).astype("f"), name))
    return onnx.shape_inference.infer_shapes(model)


def shapes(ports) -> dict[str, list[object]]:
    return {
        port.name: [d.dim_value if d.HasField("dim_value") else d.dim_param for d in port.type.tensor_type.shape.dim]
        for port in ports
    }


def edited(model, options: str, *rules: str) -> onnx.ModelProto:
    result = apply(model, *rules, options=options.split())
    onnx.checker.check_model(result, full_check=True)
    return result


@pytest.fixture
def refusal(tmp_path):
    def run(model, options: str, status: int = 1) -> str:
        onnx.save(model, tmp_path / "in.onnx")
        done = opgraft("apply", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *options.split(), status=status)
        assert not (tmp_path / "out.onnx").exists()
        return done.stderr

    return run


def noise(*shape: int):
    return np.random.default_rng(2).normal(0, 1, shape).astype("f")


FOLD = "pipeline main { fold }"
DYNAMIC = model_of("""g (float[batch, seq, 4] x, float[batch, seq, 1] mask) => (float[batch, width] y)
    <int64[1] first = {0}, int64[1] rest = {-1}> {
    masked = Mul(x, mask) s = Shape(masked) b = Gather(s, first) t = Concat<axis = 0>(b, rest)
    y = Reshape(masked, t) }""")


@pytest.mark.parametrize(
    "options",
    [
        "--shape x=2,5,4",
        "--dim batch=2 --dim seq=5",
        "--shape x=[2,?,4] --dim mask:-2=5",
        "--shape x=2,5,4 --shape mask=2,5,1",
    ],
)
def test_fixed_sizes_reach_the_outputs_and_fold_the_shape_arithmetic(options):
    fixed = edited(DYNAMIC, options, FOLD)
    assert shapes([*fixed.graph.input, *fixed.graph.output]) == {"x": [2, 5, 4], "mask": [2, 5, 1], "y": [2, 20]}
    assert op_counts(fixed) == {"Mul": 1, "Reshape": 1}
    assert_same_outputs(DYNAMIC, fixed, random_feeds(fixed))


def test_a_dim_gets_another_name():
    renamed = edited(DYNAMIC, "--dim batch=N")
    assert shapes(renamed.graph.output) == {"y": ["N", "width"]}


def test_inputs_that_share_a_name_can_be_given_different_sizes():
    fixed = edited(DYNAMIC, "--shape x=2,5,4 --shape mask=1,5,1", FOLD)
    assert_same_outputs(DYNAMIC, fixed, random_feeds(fixed))


def test_an_op_without_a_type_rule_follows_a_named_dim():
    model = model_of("g (float[n, 4] x) => (float[n, 6] y) { y = acme.Op(x) }")
    assert shapes(edited(model, "--dim n=3").graph.output) == {"y": [3, 6]}


def reshapes(shape: str, nodes: str, **weights) -> onnx.ModelProto:
    """`Reshape(v, 1 2 3)` in `nodes` has that constant target."""
    for index in range(nodes.count("Reshape(")):
        before, _, after = nodes.partition("Reshape(")
        data, _, after = after.partition(", ")
        target, _, after = after.partition(")")
        constant = f"t{index} = Constant<value_ints = [{target.replace(' ', ', ')}]>()"
        nodes = f"{constant} {before}Reshape ({data}, t{index}){after}"
    return model_of(f"g (float[{shape}] x) => (y) {{ {nodes} }}", **weights)


HEADS = """a = Transpose<perm = [1, 0, 2]>(x) b = Reshape(a, 5 {heads} 4) c = Transpose<perm = [1, 0, 2]>(b)
    k = Transpose<perm = [0, 2, 1]>(c) s = MatMul(c, k) p = Softmax(s) o = MatMul(p, c)
    d = Transpose<perm = [1, 0, 2]>(o)
    e = Reshape(d, {rows} 8) f = MatMul(e, w) h = Reshape(f, 5 {batch} 8) y = Transpose<perm = [1, 0, 2]>(h)"""
STATIC = {
    "flatten": reshapes("1, 2, 4", "a = Reshape(x, 1 8) y = MatMul(a, w)", w=(8, 3)),
    "free axis elsewhere": reshapes("1, 2, 4", "a = Reshape(x, 1 -1) y = Softmax(a)"),
    "free axis already": reshapes("1, 2, 4", "a = Reshape(x, -1 8) y = Softmax(a)"),
    "shuffle": reshapes(
        "1, 6, 2", "a = Reshape(x, 1 2 3 2) b = Transpose<perm = [0, 2, 1, 3]>(a) y = Reshape(b, 1 6 2)"
    ),
    "rows": reshapes("1, 5, 8", "a = Reshape(x, 5 8) b = MatMul(a, w) y = Reshape(b, 1 5 3)", w=(8, 3)),
    "rows of two": reshapes("2, 5, 8", "a = Reshape(x, 10 8) b = MatMul(a, w) y = Reshape(b, 2 5 3)", w=(8, 3)),
    "heads": reshapes("1, 5, 8", HEADS.format(heads=2, rows=5, batch=1), w=(8, 8)),
    "heads of two": reshapes("2, 5, 8", HEADS.format(heads=4, rows=10, batch=2), w=(8, 8)),
    "branch": reshapes(
        "1, 2, 4",
        """m = ReduceMax<keepdims = 0>(w) z = ReduceMin<keepdims = 0>(w) c = Greater(m, z) y = If(c) <
        then_branch = yes () => (p) { p = Reshape(x, 1 8) }, else_branch = no () => (q) { q = Reshape(x, 1 -1) }>""",
        w=(3,),
    ),
}


def batch_and_answer(model):
    """Six samples, and what the model gives for them when it takes as many at a time as it was made for."""
    size, *rest = shapes(model.graph.input)["x"]
    x = noise(6, *rest)
    return x, np.concatenate([run_ort(model, {"x": part})[0] for part in np.split(x, 6 // size)])


@pytest.mark.parametrize("name", STATIC)
@pytest.mark.parametrize(("option", "size"), [("batch=N", "N"), ("x:0=?", ""), ("batch=6", 6)])
def test_a_fixed_batch_changes(name, option, size):
    changed = edited(STATIC[name], f"--dim {option}")
    assert shapes(changed.graph.input)["x"][0] == size
    # An output's dim that was open keeps its name.
    old = shapes(STATIC[name].graph.output)["y"][0]
    assert shapes(changed.graph.output)["y"][0] == (old if isinstance(old, str) and size != 6 else size)
    x, answer = batch_and_answer(STATIC[name])
    assert_close(run_ort(changed, {"x": x}), [answer])


def test_a_batch_opens_beside_another_open_dim():
    model = reshapes("1, seq, 8", "y = Reshape(x, 1 -1 2 4)")
    x = noise(3, 5, 8)
    assert_close(run_ort(edited(model, "--dim batch=N"), {"x": x}), [x.reshape(3, 5, 2, 4)])


def test_another_image_size_repairs_the_reshapes():
    model = reshapes("1, 6, 4, 4", "a = Reshape(x, 1 2 3 4 4) y = Reshape(a, 1 6 16)")
    x = noise(2, 6, 5, 3)
    assert_close(run_ort(edited(model, "--shape x=2,6,5,3"), {"x": x}), [x.reshape(2, 6, 15)])


@pytest.mark.parametrize(
    "model",
    [
        reshapes("4, 3", "[culprit] y = Reshape(x, 2 2 3)"),
        reshapes("1, 2, 4", "[culprit] y = Concat<axis = 1>(w, x)", w=(1, 1, 4)),
        reshapes("2, 4", "[culprit] y = Add(x, w)", w=(2, 4)),
        reshapes("1, 4", "first = Constant<value_ints = [0]>() [culprit] y = Squeeze(x, first)"),
        reshapes("1, 1, 2, 2", "s = Constant<value_ints = [1, 1, 4, 4]>() [culprit] y = Resize(x, , , s)"),
        reshapes("1, 3, 4", "a = Reshape(x, 3 4) b = Transpose(a) [culprit] y = MatMul(a, b)"),
        model_of("""g (float[1, 4] x) => (float[1, 2, 2] y) <int64[3] t = {1, 2, 2}, float[1, 4] v> {
            v = acme.Op(x) [culprit] y = Reshape(v, t) }"""),
    ],
)
def test_a_batch_that_cannot_open_names_the_node(model, refusal):
    assert "node 'culprit'" in refusal(model, "--dim batch=N")


RESIDUAL = model_of(
    """g (float[n, 4] x, float[n, 4] bias) => (float[n, 4] y) {
    stem = Tanh(x) [block] hidden = MatMul(stem, w) active = Relu(hidden)
    sum = Add(active, stem) y = Add(sum, bias) }""",
    w=(4, 4),
)
FEEDS = random_feeds(RESIDUAL)
STEM = np.tanh(FEEDS["x"])
HIDDEN = STEM @ numpy_helper.to_array(RESIDUAL.graph.initializer[0])


@pytest.mark.parametrize("name", ["hidden", "block"])
def test_cutting_off_the_head_drops_what_only_it_needed(name):
    cut = edited(RESIDUAL, f"--outputs {name}")
    assert (shapes(cut.graph.input), shapes(cut.graph.output)) == ({"x": ["n", 4]}, {"hidden": ["n", 4]})
    assert_close(run_ort(cut, {"x": FEEDS["x"]}), [HIDDEN])


def test_inner_values_are_exposed():
    assert_close(
        run_ort(edited(RESIDUAL, "--outputs y,stem --outputs hidden"), FEEDS), [*run_ort(RESIDUAL, FEEDS), STEM, HIDDEN]
    )


@pytest.mark.parametrize("size", ["--dim n=3", "--shape hidden=3,4"])
def test_a_cut_between_values(size):
    cut = edited(RESIDUAL, f"--inputs hidden,stem --outputs sum {size}")
    assert shapes([*cut.graph.input, *cut.graph.output]) == {"hidden": [3, 4], "stem": [3, 4], "sum": [3, 4]}
    assert not cut.graph.initializer
    assert_close(run_ort(cut, {"hidden": HIDDEN, "stem": STEM}), [np.maximum(HIDDEN, 0) + STEM])


def test_a_cut_that_needs_another_input_says_which(refusal):
    message = refusal(RESIDUAL, "--inputs hidden,bias")
    assert "needs the input 'x'" in message
    assert "crosses the cut: 'stem'" in message


def test_one_output_of_a_node_becomes_an_input():
    model = model_of("g (float[4] x) => (float[2] y) { a, b = Split<num_outputs = 2>(x) y = Sub(a, b) }")
    x, b = noise(4), noise(2)
    assert_close(run_ort(edited(model, "--inputs x,b"), {"x": x, "b": b}), [x[:2] - b])


def test_a_shape_that_becomes_an_input_is_not_folded():
    cut = edited(DYNAMIC, "--shape x=2,5,4 --inputs masked,t", FOLD)
    assert run_ort(cut, {"masked": noise(2, 5, 4), "t": np.array([2, 20])})[0].shape == (2, 20)
    assert shapes(cut.graph.input) == {"masked": [2, 5, 4], "t": [2]}


def test_a_head_whose_shapes_are_wrong_can_be_cut_off():
    model = model_of("g (float[2, 3] x) => (float[2, 2] y) { body = Neg(x) y = MatMul(body, body) }")
    assert op_counts(edited(model, "--outputs body")) == {"Neg": 1}


def test_names_hold_any_character():
    model = model_of(
        'g (float[n] "in:0") => (float[n] "k=v") { "/a,b" = Neg("in:0") "/a" = Abs("/a,b") "k=v" = Exp("/a") }'
    )
    cut = edited(model, "--outputs /a,b,/a,k=v --dim in:0:0=2 --rename k=v=größe --rename in:0=x,1")
    assert shapes([*cut.graph.input, *cut.graph.output]) == {"x,1": [2], "/a,b": [2], "/a": [2], "größe": [2]}


def test_names_swap():
    swapped = edited(RESIDUAL, "--rename x=bias --rename bias=x")
    assert_close(run_ort(swapped, {"x": FEEDS["bias"], "bias": FEEDS["x"]}), run_ort(RESIDUAL, FEEDS))


BRANCH = model_of("""g (float[n, 2] x, bool[1] cached, float[m, 2] scale) => (float[n, 2] y) {
    y = If(cached) <then_branch = yes () => (float[n, 2] p) { inner = Mul(x, scale) p = Neg(inner) },
                    else_branch = no () => (float[n, 2] q) { q = Abs(x) }> }""")


def test_a_new_name_reaches_into_bodies_and_takes_one_from_them():
    renamed = edited(BRANCH, "--rename x=inner")
    x, rest = noise(3, 2), {"cached": np.array([True]), "scale": noise(1, 2)}
    assert_close(run_ort(renamed, {"inner": x, **rest}), run_ort(BRANCH, {"x": x, **rest}))


@pytest.mark.parametrize("truth", ["true", "True", "1", "[true]"])
def test_an_input_becomes_a_constant_and_its_branch_folds(truth):
    fixed = edited(BRANCH, f"--set cached={truth} --set scale=[[2,0.5]]", "std/optimize")
    assert list(shapes(fixed.graph.input)) == ["x"]
    assert "If" not in op_counts(fixed)
    x = noise(3, 2)
    assert_close(run_ort(fixed, {"x": x}), [-x * np.float32([2, 0.5])])


@pytest.mark.parametrize(("value", "scale"), [("3", [3, 3]), ("2,-1e-1", [2, -0.1])])
def test_a_number_or_a_flat_list_fills_a_fixed_shape(value, scale):
    fixed = edited(BRANCH, f"--dim m=1 --set cached=1 --set scale={value}")
    x = noise(3, 2)
    assert_close(run_ort(fixed, {"x": x}), [-x * np.float32(scale)])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--outputs scael", 1, "did you mean `scale`?"),
        ("--inputs x,cahced", 1, "did you mean `cached`?"),
        ("--outputs inner", 1, "'inner' is inside the If node"),
        ("--shape scal=1,2", 1, "did you mean `scale`?"),
        ("--shape y=1,2", 1, "the inputs are 'x', 'cached', 'scale'"),
        ("--shape x=1,2,3", 1, "'x' is f32[n, 2], so it cannot have 3 dims"),
        ("--shape x=1,2 --dim n=2", 1, "cannot be both 1 and 2"),
        ("--shape x=1x2", 2, "'1x2' is not a size"),
        ("--shape x=-3,2", 2, "-3 is not a size"),
        ("--shape x", 2, "--shape takes"),
        ("--dim nn=1", 1, "did you mean `n`?"),
        ("--dim batch=1", 1, "'x' is f32[n, 2]"),
        ("--dim x:2=1", 1, "has no axis 2"),
        ("--dim n=1 --dim n=2", 2, "names 'n' twice"),
        ("--set cached=2", 1, "'cached' is bool[1], so it cannot be 2"),
        ("--set cached=yes", 2, "'yes' is not a value"),
        ("--set scale=1", 1, "nested lists"),
        ("--set scale=[[1,2],[3]]", 1, "same length"),
        ("--set scale=[[1,2,3]]", 1, "cannot be [[1,2,3]]"),
        ("--rename x=y", 1, "called 'y' already"),
        ("--rename x=", 2, "is empty"),
        ("--rename x=a --rename y=a", 2, "cannot both be called 'a'"),
        ("--keep Softmx", 1, "no op or node is called 'Softmx'"),
    ],
)
def test_a_mistake_is_explained(options, status, message, refusal):
    assert message in refusal(BRANCH, options, status)


def edited_ir(model, tmp_path, options: str, *rules: str):
    return apply_ir(save(from_onnx(model), tmp_path), *rules, options=options.split())


def test_ir_gets_fixed_sizes(tmp_path):
    fixed = edited_ir(DYNAMIC, tmp_path, "--dim batch=2 --shape x=?,5,4 --dim mask:1=5", FOLD)
    assert layer_counts(fixed) == {"Multiply": 1, "Reshape": 1}
    feeds = random_feeds(DYNAMIC, batch=2, seq=5)
    assert list(compiled(fixed).output().shape) == [2, 20]
    assert_close(compiled(fixed)(feeds).to_tuple(), run_ort(DYNAMIC, feeds))


@pytest.mark.parametrize("name", ["flatten", "shuffle", "heads"])
def test_ir_gets_an_open_batch(name, tmp_path):
    x, answer = batch_and_answer(STATIC[name])
    assert_close(compiled(edited_ir(STATIC[name], tmp_path, "--dim batch=N"))([x]).to_tuple(), [answer])


def test_ir_is_cut_renamed_and_given_a_value(tmp_path):
    options = "--inputs hidden,stem,bias --outputs active,y --rename hidden=h --rename y=z --set bias=[[1,2,3,4]]"
    cut = compiled(edited_ir(RESIDUAL, tmp_path, options))
    assert [port.names for port in (*cut.inputs, *cut.outputs)] == [{"h"}, {"stem"}, {"active"}, {"z"}]
    active = np.maximum(HIDDEN, 0)
    assert_close(cut({"h": HIDDEN, "stem": STEM}).to_tuple(), [active, active + STEM + np.float32([1, 2, 3, 4])])


def test_ir_values_go_by_any_of_their_names(tmp_path):
    model = from_onnx(RESIDUAL)
    model.input("x").get_tensor().add_names({"image", "pixels"})
    renamed = compiled(apply_ir(save(model, tmp_path), options=["--rename", "x=frame", "--shape", "pixels=2,4"]))
    assert "x" not in renamed.input("frame").names
    assert list(renamed.input("frame").shape) == [2, 4]


def test_indices_that_were_worked_out_for_the_old_batch_stop_a_change(refusal):
    model = model_of("""g (float[2, 3] x) => (float[2, 2] y) <int64[1] flat = {-1}, int64[2, 2] places = {0, 2, 3, 5}>
        { all = Reshape(x, flat) [pick] y = Gather(all, places) }""")
    for option in "--dim batch=N", "--shape x=4,3", "--shape x=2,5":
        assert "node 'pick' (Gather) picks elements" in refusal(model, option)


def test_several_dims_in_one_option_and_a_name_as_show_prints_it():
    changed = edited(DYNAMIC, "--dim batch=2,seq=5 --outputs `masked`")
    assert shapes(changed.graph.output) == {"masked": [2, 5, 4]}
