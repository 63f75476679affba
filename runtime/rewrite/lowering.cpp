#include "runtime/rewrite/lowering.hpp"

#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/natives.hpp"

namespace opgraft::rt {
namespace {

std::unique_ptr<const lang::Program> compiled(const char* path) {
  lang::Request request{.roots = {{path}}};
  declare_natives(standard_natives(), request);
  return lang::compile(request);
}

void run(const lang::Program& program, Model& model) {
  Session session(program, standard_natives(), model);
  Driver(session, {}).run(program.roots.front()->main);
}

}  // namespace

void lower_compound_ops(Model& model) {
  if (model.opset("ov") != 0) {
    static const std::unique_ptr<const lang::Program> layers = compiled("std/ov/lower");
    run(*layers, model);
  } else {
    static const std::unique_ptr<const lang::Program> compound = compiled("std/lower/compound");
    run(*compound, model);
  }
}

}  // namespace opgraft::rt
