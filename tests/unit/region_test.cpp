#include "runtime/graph/region.hpp"

#include <algorithm>

#include "runtime/eval/samples.hpp"
#include "runtime/tensor/kernel.hpp"
#include "tests/unit/catch.hpp"

using namespace opgraft;
using namespace opgraft::rt;

namespace {

using Values = std::vector<ValueId>;

struct Builder {
  Model model;

  ValueId input(GraphId graph = Model::kMain, TypeId type = TypePool::kUnknown) {
    return model.add_input(graph, "input", type);
  }

  Values node(const std::string& op, const Values& inputs, size_t outputs, GraphId graph = Model::kMain,
              const Attributes& attributes = {}) {
    Values results(outputs);
    for (ValueId& result : results) result = model.add_value(graph);
    model.add_node(graph, model.intern(Op{"", op}), inputs, results, model.intern(attributes));
    return results;
  }

  ValueId add(const Values& inputs, GraphId graph = Model::kMain) { return node("Sum", inputs, 1, graph)[0]; }

  GraphId giving(GraphId graph, const Values& outputs) {
    for (const ValueId value : outputs) model.add_output(graph, {value, TypePool::kUnknown, {}});
    return graph;
  }

  Region region(const Values& results) const {
    std::vector<NodeId> nodes;
    for (const ValueId value : results) nodes.push_back(model[value].producer);
    return region_of(model, nodes);
  }
};

}  // namespace

TEST_CASE("a region lists each value once, and counts graph outputs and captures as readers") {
  Builder b;
  const ValueId x = b.input();
  const ValueId inner = b.add({x, x});
  const ValueId captured = b.add({inner, x});
  const ValueId result = b.add({inner, captured});
  const GraphId branch = b.model.add_graph();
  b.giving(branch, {b.add({captured}, branch)});
  const ValueId chosen = b.node("If", {x}, 1, Model::kMain, {{"then_branch", branch}})[0];
  b.giving(Model::kMain, {result});

  const Region region = b.region({inner, captured, inner, result});
  CHECK(std::ssize(region.nodes) == 3);
  CHECK(region.inputs == Values{x});
  CHECK(region.outputs == Values{captured, result});
  CHECK(region.temporaries == Values{inner});
  CHECK(b.region({chosen}).inputs == Values{x, captured});
  CHECK(is_convex(b.model, region));
  CHECK_FALSE(is_convex(b.model, b.region({inner, chosen})));
  CHECK(depends(b.model, chosen, inner));
  CHECK_FALSE(depends(b.model, chosen, result));
}

TEST_CASE("connections are followed round a loop, and keep its variables apart") {
  Builder b;
  const Values outer{b.input(), b.input(), b.input(), b.input()};
  const GraphId body = b.model.add_graph();
  const Values inner{b.input(body), b.input(body), b.input(body), b.input(body), b.input(body)};
  b.giving(body, {inner[1], inner[3], b.add({inner[3], outer[3]}, body), inner[4]});
  const Values results = b.node("Loop", {{}, {}, outer[0], outer[1], outer[2]}, 3, Model::kMain, {{"body", body}});
  b.giving(Model::kMain, results);
  CHECK(connection_pattern(b.model, Model::kMain) ==
        ConnectionPattern{{true, false, false}, {true, true, false}, {false, false, true}, {true, true, false}});
}

TEST_CASE("connections are followed through functions, and a constant output has none") {
  Builder b;
  const GraphId body = b.model.add_graph();
  const Values inner{b.input(body), b.input(body)};
  b.model.functions.push_back({b.model.intern(Op{"", "Swap"}), b.giving(body, {inner[1], inner[0]}), {}, {}});
  const Values outer{b.input(), b.input()};
  const Values swapped = b.node("Swap", outer, 2);
  b.giving(Model::kMain,
           {swapped[0], b.model.add_constant(Model::kMain, "c", Tensor::from_strings({0}, {})), outer[0]});
  CHECK(connection_pattern(b.model, Model::kMain) == ConnectionPattern{{false, false, true}, {true, false, false}});
}

TEST_CASE("made-up inputs share their symbols' sizes and index within bounds") {
  Builder b;
  TypePool& types = b.model.types;
  const Dim n = types.dims.named("n");
  const ValueId table = b.input(Model::kMain, types.tensor(DType::F32, {{n, types.dims.add(n, 1)}}));
  const ValueId ids = b.input(Model::kMain, types.tensor(DType::I64, {{Dim(200)}}));
  b.node("Gather", {table, b.node("Identity", {ids}, 1)[0]}, 1);
  const Sampling sampling{.seed = 7, .spread = Sampling::Spread::Wide, .size = 3};

  const Tensors samples = sample_values(b.model, Values{table, ids}, sampling);
  const std::vector<int64_t> indices = samples[1].integers();
  CHECK(samples[0].shape() == Shape{3, 4});
  CHECK(*std::min_element(indices.begin(), indices.end()) == -3);
  CHECK(*std::max_element(indices.begin(), indices.end()) == 2);
  CHECK(sample_values(b.model, Values{table, ids}, sampling) == samples);
  CHECK_THROWS_AS(sample_values(b.model, Values{table}, {.size = kMaxSampleElements}), Declined);
}
