#include "runtime/rewrite/lowering.hpp"

#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/natives.hpp"

namespace opgraft::rt {

void lower_compound_ops(Model& model) {
  static const std::unique_ptr<const lang::Program> program = [] {
    lang::Request request{.roots = {{"std/lower/compound"}}};
    declare_natives(standard_natives(), request);
    return lang::compile(request);
  }();
  Session session(*program, standard_natives(), model);
  Driver(session, {}).run(program->roots.front()->main);
}

}  // namespace opgraft::rt
