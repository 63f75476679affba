// The public API, as a host sees it.
#include <algorithm>
#include <opgraft/opgraft.hpp>

#include "tests/unit/catch.hpp"

using namespace opgraft;

namespace {

using Names = std::vector<std::string>;

Names ops_of(Graph graph) {
  Names ops;
  for (const Node node : graph.nodes()) ops.push_back(node.op());
  return ops;
}

template <typename Failure = Error, typename Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Failure& error) {
    return error.diagnostics().front().message;
  }
  return "no error";
}

/// y = Relu(x * w).
struct Scaled {
  Model model;
  Builder builder{model};
  Value x = builder.input("x", {DType::F32, {"n", 2}});
  Value w = builder.constant(Tensor({2}, std::vector<float>{2, -3}), "w");
  Value product = builder.add("Mul", {x, w});
  Value y = builder.add("Relu", {product});

  Scaled() { builder.output("y", y); }
};

}  // namespace

TEST_CASE("a built graph can be walked, typed and saved") {
  Scaled built;
  CHECK(built.y.type() == Type());
  infer_types(built.model);
  CHECK(to_text(built.y.type()) == "f32[n, 2]");

  const Model copy = Model::from_onnx(built.model.to_onnx());
  const Graph graph = copy.graph();
  CHECK(ops_of(graph) == Names{"Mul", "Relu"});
  const Value y = graph.outputs().at(0);
  CHECK((y.name() == "y" && y.is_output() && y.type() == Type(DType::F32, {"n", 2})));
  const Node product = y.producer().input(0).producer();
  CHECK(product.inputs() == std::vector{graph.inputs().at(0), graph.value("w")});
  CHECK(product.input(1).constant().value().elements<int>() == std::vector{2, -3});
  const std::vector<Use> uses = graph.value("w").uses();
  CHECK((uses.size() == 1 && uses[0].node == product && uses[0].input == 1));
  CHECK((!product.input(2) && !product.input(0).producer() && !graph.value("absent") && !graph.node("absent")));
}

TEST_CASE("attributes of every kind come back") {
  Model model;
  Builder builder(model);
  Builder body = builder.new_body();
  body.output("inner", body.add("acme.Inner", {builder.input("x", DType::F32)}));
  const Tensor table({2}, Names{"a", "b"});
  const Attributes given = {{"int", 3},       {"flag", true},      {"float", 0.5},     {"text", "same"},
                            {"pads", {1, 2}}, {"mixed", {1, 2.5}}, {"to", DType::F16}, {"body", body.graph()},
                            {"table", table}, {"none", Data()}};
  builder.output("y", builder.add_node("acme.Outer", {}, given, {DType::F32}, "outer").output());

  const Model copy = Model::from_onnx(model.to_onnx());
  const Node node = copy.graph().node("outer");
  CHECK(node.attributes().size() == given.size() - 1);
  CHECK((node.attribute("int").as<int>() == 3 && node.attribute("flag").as<bool>()));
  CHECK((node.attribute("float").as<float>() == 0.5F && node.attribute("text").as<std::string>() == "same"));
  CHECK(node.attribute("pads").as<std::vector<int>>() == std::vector{1, 2});
  CHECK(node.attribute("mixed").as<std::vector<double>>() == std::vector{1.0, 2.5});
  CHECK(node.attribute("to").as<int>() == static_cast<int>(DType::F16));
  CHECK(node.attribute("table").as<Tensor>().strings() == table.strings());
  CHECK(ops_of(node.attribute("body").as<Graph>()) == Names{"acme.Inner"});
  CHECK(!node.attribute("none").as<std::optional<int>>());
  CHECK(message_of([&] { node.attribute("pads").as<int>(); }) == "expected an int, found a list");
  CHECK(message_of([] { Data(-1).as<size_t>(); }) == "-1 is out of range here");
}

TEST_CASE("edits keep the interface") {
  Scaled built;
  Builder& builder = built.builder;
  const Value clipped = builder.add("Tanh", {built.y});
  builder.replace(built.y, clipped, {clipped.producer()});
  builder.replace(built.product, built.x);
  builder.remove(built.product.producer());
  builder.output("copy", built.x);
  builder.output("x", built.x);

  const Model copy = Model::from_onnx(built.model.to_onnx());
  CHECK(ops_of(copy.graph()) == Names{"Relu", "Tanh", "Identity"});
  CHECK(copy.graph().value("y").producer().op() == "Tanh");
  CHECK(copy.graph().outputs().back() == copy.graph().inputs().at(0));
}

TEST_CASE("a wrong edit is refused and changes nothing") {
  Scaled built;
  const Scaled other;
  Builder& builder = built.builder;
  Builder body = builder.new_body();
  const Value hidden = body.input("i", {});
  const Value gone = builder.add("Neg", {built.x});
  builder.remove(gone.producer());
  const std::string before = built.model.text();
  const auto refusal = [](auto action) { return message_of<UsageError>(action); };

  CHECK(refusal([&] { builder.add("Neg", {other.x}); }).ends_with("belongs to another model"));
  CHECK(refusal([&] { builder.add("Neg", {gone}); }) == "this value has been removed");
  CHECK(refusal([&] { builder.add("Neg", {hidden}); }).ends_with("cannot see into"));
  CHECK(refusal([&] { builder.add("acme.", {}); }).ends_with("not the name of an op"));
  CHECK(refusal([&] { builder.add("A", {}, {{"a", {1, "b"}}}); }) == "`a` of A: expected a string, found an int");
  CHECK(refusal([&] { builder.add("A", {}, {{"a", builder.graph()}}); }).ends_with("use `new_body`"));
  CHECK(refusal([&] { builder.input("y", {}); }).ends_with("called 'y'"));
  CHECK(refusal([&] { builder.input("z", {DType::F32, {-1}}); }) == "a size cannot be negative");
  CHECK(refusal([&] { builder.output("x", built.product); }).ends_with("called 'x'"));
  CHECK(refusal([&] { builder.output("z", {}); }).ends_with("is absent"));
  CHECK(refusal([&] { builder.set_input(built.y.producer(), 1, built.x); }).ends_with("has no input 1"));
  CHECK(refusal([&] { builder.remove(built.y.producer()); }).ends_with("while its outputs are read"));
  CHECK(refusal([&] { builder.import("", 13); }).starts_with("the model already imports version 21"));
  CHECK(refusal([&] { built.x.producer().op(); }).ends_with("is absent"));
  CHECK(built.model.text() == before);
  CHECK(message_of([] { return Tensor({3}, std::vector<float>(2)); }).ends_with("needs 12 bytes, but has 8"));
}

TEST_CASE("a match is a region") {
  Scaled built;
  const Value other = built.builder.input("other", DType::F32);
  const Found found = find(built.model, "Relu(x * (w: const)) let twice = w + w let n = shape(x)[1] let neg = Neg(x)");
  REQUIRE(found.matches.size() == 1);
  const auto bound = [&](std::string_view name) {
    return std::ranges::find(found.matches[0].bindings, name, &Found::Binding::name)->data;
  };
  CHECK(bound("x").as<Value>() == built.x);
  CHECK(bound("twice").as<Tensor>().elements<float>() == std::vector<float>{4, -6});
  CHECK((bound("n").as<int>() == 2 && bound("neg").is<Unknown>()));

  const Region region = region_of(found.matches[0].nodes);
  CHECK(region.inputs == std::vector{built.x, built.w});
  CHECK(region.outputs == std::vector{built.y});
  CHECK(region.temporaries == std::vector{built.product});
  CHECK(is_convex(region));
  CHECK(!is_convex(region_of({built.product.producer(), built.builder.add("Neg", {built.y}).producer()})));
  CHECK((depends(built.y, built.x) && !depends(built.x, built.y)));
  CHECK(connections({built.x, other}, {built.y}) == std::vector<std::vector<bool>>{{true}, {false}});
}

TEST_CASE("a native function computes weights") {
  Scaled built;
  const auto magnitudes = [](const Tensor& w, double scale) {
    std::vector<float> elements = w.elements<float>();
    for (float& each : elements) each = static_cast<float>(std::abs(each) * scale);
    return Tensor(w.shape(), elements);
  };
  const Rules rules = Rules::parse("rule r { match Relu(x * w)  emit x * (magnitudes(w, 2) + 1) }",
                                   Natives().function("magnitudes", magnitudes));
  CHECK(apply(built.model, rules).fired.at(0).count == 1);
  const Node product = built.y.producer();
  CHECK(product.input(0) == built.x);
  CHECK(product.input(1).constant().value().elements<float>() == std::vector<float>{5, 7});
}

TEST_CASE("a native function that needs what is not known drops the match") {
  const Natives natives = Natives().function("is_even", [](int64_t size) { return size % 2 == 0; });
  const Rules rules = Rules::parse("fn even_at(x, axis) = is_even(shape(x)[axis])", natives);
  Scaled built;
  CHECK(find(built.model, "Relu(x) where even_at(x, 1)", rules).matches.size() == 1);
  CHECK(find(built.model, "Relu(x) where even_at(x, 0)", rules).matches.empty());
  CHECK(find(built.model, "Relu(x) where not even_at(x, 0)", rules).matches.empty());
}

TEST_CASE("mistakes with natives are reported where they are made") {
  const Natives natives = Natives().function("half", [](int number) { return number / 2; });
  CHECK(message_of([&] { Rules::parse("fn f() = half(1, 2)", natives); }).find("half") != std::string::npos);
  CHECK(message_of<UsageError>([] { Rules::load({}, Natives().function("rank", [] { return 0; })); }) ==
        "there is already a function called `rank`");
  CHECK(message_of<UsageError>([] { Rules::load({}, Natives().pass("dce", nullptr)); }) ==
        "there is already a pass called `dce`");

  Scaled built;
  Diagnostic diagnostic;
  try {
    apply(built.model, Rules::parse("rule r { match Relu(x)\n  emit x * half(\"4\") }", natives, "host.rules"));
  } catch (const Error& error) {
    diagnostic = error.diagnostics().front();
  }
  CHECK(diagnostic.message == "in `half`: expected an int, found a string");
  CHECK((diagnostic.file == "host.rules" && diagnostic.line == 2 && diagnostic.column == 12));
}

TEST_CASE("a host's pass takes turns with rules, on the host's own ops") {
  const auto halve = [](Builder& builder) {
    size_t changes = 0;
    for (const Node node : builder.graph().nodes()) {
      if (node.op() != "toy.Big" || node.output().type() != Type(DType::I8, {4})) continue;
      const int size = node.attribute("size").as<int>();
      builder.replace(node.output(), builder.add("other.Half", {node.input(0)}, {{"size", size / 2}}));
      builder.remove(node);
      ++changes;
    }
    return changes;
  };
  const Natives natives = Natives().pass("halve", halve).function("same", [](Value x) { return x.type(); });
  const Rules rules = Rules::parse(R"(
      op toy.Big(x; size: int) -> y { emit same(x) }
      rule again { match other.Half(x, size = n)  where n > 1  emit toy.Big(x, size = n) }
      pipeline main { repeat { halve, again } })",
                                   natives);
  Model model;
  Builder builder(model);
  builder.output("y", builder.add("toy.Big", {builder.input("x", {DType::I8, {4}})}, {{"size", 8}}));
  infer_types(model);

  const Report report = apply(model, rules);
  CHECK((report.fired.at(0).count == 3 && report.fired.at(1).count == 2));
  CHECK(ops_of(model.graph()) == Names{"other.Half"});
  CHECK(model.graph().outputs().at(0).name() == "y");
}

TEST_CASE("an interrupted run leaves a model that can be finished") {
  struct Stop {};
  const Rules rules = Rules::load({"std/optimize"});
  const auto nodes_after = [&](int polls) {
    Model model = Model::load("examples/mobile_block.onnx");
    const auto run = [&] {
      const Interruptible scope(
          [&] {
            if (polls-- == 0) throw Stop();
          },
          {});
      apply(model, rules);
    };
    if (polls >= 0) CHECK_THROWS_AS(run(), Stop);
    apply(model, rules);
    CHECK(compare(Model::load("examples/mobile_block.onnx"), model).agrees());
    return model.graph().nodes().size();
  };
  const size_t expected = nodes_after(-1);
  for (const int polls : {0, 1, 2}) CHECK(nodes_after(polls) == expected);
}
