#include "runtime/graph/names.hpp"

#include <array>

#include "tests/unit/catch.hpp"

using namespace opgraft::rt;

namespace {

ValueId add_result(Model& model, GraphId graph, std::string_view name, bool is_wish, ValueId input = {},
                   AttributesId attributes = Model::kNoAttributes) {
  const ValueId value = model.add_value(graph, name);
  model[value].name_is_wish = is_wish;
  model.add_node(graph, model.intern(Op{.name = "Relu"}), std::array{input}, std::array{value}, attributes);
  return value;
}

}  // namespace

TEST_CASE("a wished-for name is granted if it is free, and numbered if it is not") {
  Model model;
  const ValueId first = add_result(model, Model::kMain, "a", true);
  const ValueId fixed = add_result(model, Model::kMain, "a", false);
  const ValueId second = add_result(model, Model::kMain, "a", true);
  const ValueId numbered = add_result(model, Model::kMain, "a_1", true);
  const ValueId nameless = add_result(model, Model::kMain, "", false);
  const NodeId node = model[first].producer;
  model[node].name = "a";
  model[node].name_is_wish = true;
  settle_names(model);
  CHECK(model[fixed].name == "a");
  CHECK(model[numbered].name == "a_1");
  CHECK(model[first].name == "a_2");
  CHECK(model[second].name == "a_3");
  CHECK(model[nameless].name == "Relu");
  CHECK(model[node].name == "a");
}

TEST_CASE("an inner value gives its name up to an input") {
  Model model;
  const ValueId inner = add_result(model, Model::kMain, "x", false);
  const ValueId input = model.add_input(Model::kMain, "x", TypePool::kUnknown);
  settle_names(model);
  CHECK(model[input].name == "x");
  CHECK(model[inner].name == "x_1");
}

TEST_CASE("a body's value hides an outer one only while the body does not read that") {
  Model model;
  const ValueId outer = model.add_input(Model::kMain, "x", TypePool::kUnknown);
  const GraphId body = model.add_graph();
  const ValueId inner = model.add_input(body, "x", TypePool::kUnknown);
  const ValueId result = add_result(model, body, "r", false, inner);
  add_result(model, Model::kMain, "y", false, {}, model.intern(Attributes{{.name = "body", .data = body}}));
  settle_names(model);
  CHECK(model[inner].name == "x");

  model.set_input(model[result].producer, 0, outer);
  settle_names(model);
  CHECK(model[outer].name == "x");
  CHECK(model[inner].name == "x_1");
}
