#include "opgraft/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lang/format.hpp"
#include "runtime/api/compiled_rules.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/graph/find.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/inspect/draft.hpp"
#include "runtime/inspect/excerpt.hpp"
#include "runtime/inspect/svg.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/rewrite/run_test.hpp"
#include "runtime/support/file.hpp"

namespace opgraft {
namespace {

/// A model with the op tables for it, and with its types inferred.
struct Inferred {
  explicit Inferred(const Model& model)
      : session(tables.internal().program_for(model.internal()), tables.internal().natives(), model.internal()) {
    rt::settle_names(session.model);
    try {
      rt::infer_all(session);
    } catch (const Error&) {
      // People look at a model most when it is broken. The types up to the fault are still worth showing.
      session.sorted_nodes();
    }
  }

  Rules tables = Rules::load({});
  rt::Session session;
};

std::vector<rt::NodeId> nodes_of(rt::Session& session, const Neighbourhood& around) {
  if (around.radius < 0) throw UsageError(fmt::format("a radius is 0 or more, not {}", around.radius));
  const rt::Model& model = session.model;
  if (!around.node.empty()) return inspect::nodes_around(session, rt::find_node(model, around.node), around.radius);
  std::vector<rt::NodeId> nodes = session.sorted_nodes();
  std::erase_if(nodes, [&](rt::NodeId node) {
    return model[node].graph != rt::Model::kMain || inspect::gives_constant(session, node);
  });
  if (nodes.size() > inspect::kMaxPictureNodes) {
    throw Error(
        model.path,
        fmt::format("a picture holds at most {} nodes, and this model has {}", inspect::kMaxPictureNodes, nodes.size()),
        "draw a part with `--around NODE`");
  }
  return nodes;
}

std::vector<rt::ValueId> values_named(const rt::Model& model, const std::vector<std::string>& names) {
  std::vector<rt::ValueId> values;
  for (const std::string& name : names) {
    const rt::ValueId value = rt::find_value(model, name);
    if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(value);
  }
  return values;
}

/// Lays a draft out, and throws `Error` unless it loads and passes its test.
std::string proven(const std::string& draft) {
  const std::string name = "<draft>";
  std::string text = lang::format_source({name, draft});
  const CompiledRules rules({.roots = {{name, text}}}, rt::standard_natives());
  const auto show = [](rt::Model& result) { return rt::show_text(result); };
  rt::TestOutcome outcome = rt::run_test(rules.program(), rules.natives(), rules.program().roots[0]->tests[0], 0, show);
  if (!outcome.failures.empty()) throw Error(std::move(outcome.failures));
  return text;
}

}  // namespace

std::string picture(Model& model, const Neighbourhood& around) {
  Inferred inferred(model);
  const std::vector<rt::NodeId> nodes = nodes_of(inferred.session, around);
  const rt::NodeId focus = around.node.empty() ? rt::NodeId{} : rt::find_node(model.internal(), around.node);
  const inspect::Diagram diagram =
      inspect::diagram_of(inferred.session, inspect::excerpt_of(model.internal(), nodes, focus));
  return inspect::draw({&diagram, 1});
}

void save_picture(Model& model, const std::string& path, const Neighbourhood& around) {
  if (!path.ends_with(".svg")) throw UsageError(path, "a picture's name ends in .svg", "`opgraft apply` saves models");
  write_file(path, picture(model, around));
}

std::string text_around(Model& model, const Neighbourhood& around, TextOptions options) {
  if (around.node.empty()) return model.text(options);
  Inferred inferred(model);
  return rt::show_nodes(model.internal(), nodes_of(inferred.session, around), {options.types, options.brief});
}

std::string draft(Model& model, const DraftOptions& options) {
  if (options.outputs.empty() || options.name.empty()) throw UsageError("a draft needs a name and at least one output");
  Inferred inferred(model);
  const rt::Model& graph = model.internal();
  const inspect::Slice slice = inspect::slice_between(inferred.session, values_named(graph, options.inputs),
                                                      values_named(graph, options.outputs));
  std::vector<Diagnostic> failures;
  using enum inspect::Fidelity;
  for (const inspect::Fidelity fidelity : {SmallShapes, TrueShapes, TypedNumbers}) {
    const std::string text = inspect::write_draft(inferred.session, slice, options.name, fidelity);
    try {
      return proven(text);
    } catch (const Error& error) {
      failures = error.diagnostics();
    }
  }
  failures.insert(failures.begin(), {.message = "these nodes cannot be written as one rule", .file = graph.path});
  throw Error(std::move(failures));
}

}  // namespace opgraft
