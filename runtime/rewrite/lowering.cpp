#include "runtime/rewrite/lowering.hpp"

#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/natives.hpp"

namespace opgraft::rt {
namespace {

void run(const lang::Program& program, Model& model) {
  Session session(program, standard_natives(), model);
  Driver(session, {}).run(program.roots.front()->main);
}

}  // namespace

void lower_compound_ops(Model& model) {
  if (model.opset("ov") != 0) {
    static const auto layers = compile_library({.roots = {{"std/ov/lower"}}});
    run(*layers, model);
  } else {
    static const auto compound = compile_library({.roots = {{"std/lower/compound"}}});
    run(*compound, model);
  }
}

}  // namespace opgraft::rt
