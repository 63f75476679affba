#include "runtime/rewrite/natives.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/api/handles.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"

namespace opgraft {
namespace {

/// A widening Cast of a constant is a constant to rules, which its `Value` would not show.
Data argument_from(rt::Session& session, const rt::Object& object) {
  if (object.is(rt::Object::Kind::List) && !object.is_outputs()) {
    Data::List items;
    for (const rt::Object& item : object.items()) items.push_back(argument_from(session, item));
    return items;
  }
  const rt::Object& single = object.single();
  if (single.is(rt::Object::Kind::Value) && session.model.constant(single.value()) == nullptr) {
    if (const rt::Constant constant = constant_of(session, single)) return Tensor(constant.tensor());
  }
  return to_data(session.model, single);
}

struct ResultMaker {
  using Object = rt::Object;
  rt::Session& session;

  Object operator()(Data::None /*none*/) const { return Object::none(); }
  Object operator()(const Unknown& /*unknown*/) const { return Object::unknown(); }
  Object operator()(bool truth) const { return Object::boolean(truth); }
  Object operator()(int64_t number) const { return Object::integer(number); }
  Object operator()(double number) const { return Object::real(number); }
  Object operator()(const std::string& text) const { return Object::string(text); }
  Object operator()(DType dtype) const { return Object::dtype(dtype); }
  Object operator()(const Type& type) const { return Object::type(intern(session.model, type)); }
  Object operator()(Value value) const { return Object::value(id_in(session.model, value)); }
  Object operator()(Graph body) const { return Object::body(id_in(session.model, body)); }
  /// It becomes a constant, as the result of an op on constants does, so that the rule can go on computing with it.
  Object operator()(const Tensor& tensor) const {
    Object object = Object::tensor(tensor.internal());
    return session.site != nullptr ? Object::value(materialise(session, object, DType::Unknown)) : std::move(object);
  }
  Object operator()(const Data::List& list) const {
    std::vector<Object> items;
    items.reserve(list.size());
    for (const Data& item : list) items.push_back(std::visit(*this, item.variant()));
    return Object::list(std::move(items));
  }
};

rt::Object call(const Natives::Function& function, rt::Session& session, rt::Builtin::Arguments objects) {
  std::vector<Data> arguments;
  for (const rt::Object& object : objects) arguments.push_back(argument_from(session, object));
  // It may look at more than its arguments' types, so a type rule that calls it cannot be memoised.
  session.read_elements = true;
  try {
    return std::visit(ResultMaker{session}, function.call(arguments).variant());
  } catch (const NotKnown&) {
    return rt::Object::unknown();
  } catch (const Error& error) {
    const Diagnostic& cause = error.diagnostics().front();
    if (!cause.file.empty()) throw;
    throw rt::Fault{fmt::format("in `{}`: {}", function.name, cause.message), cause.hint};
  }
}

size_t run(const Natives::Pass& pass, rt::Session& session) {
  rt::infer_all(session);
  const size_t imports = session.model.opsets.size();
  Builder builder(session.model, handle(session.model, rt::Model::kMain));
  const size_t changes = pass.run(builder);
  if (session.model.opsets.size() != imports) session.forget_ops();
  return changes;
}

/// Hiding a built-in would change what the library's rules mean.
void require_new(std::string_view kind, const std::string& name, bool is_taken) {
  if (is_taken) throw UsageError(fmt::format("there is already a {} called `{}`", kind, name));
}

int as_count(size_t count) { return static_cast<int>(std::min<size_t>(count, lang::NativeSignature::kAny)); }

}  // namespace

rt::Natives with_standard_natives(const Natives& host) {
  rt::Natives all = rt::standard_natives();
  for (const Natives::Function& function : host.functions) {
    require_new("function", function.name,
                std::any_of(all.functions.begin(), all.functions.end(),
                            [&](const rt::Builtin& other) { return other.signature.name == function.name; }));
    all.functions.push_back({{function.name, as_count(function.fewest_arguments), as_count(function.most_arguments)},
                             std::bind_front(call, function)});
  }
  for (const Natives::Pass& pass : host.passes) {
    require_new("pass", pass.name, std::any_of(all.passes.begin(), all.passes.end(), [&](const rt::Pass& other) {
                  return other.name == pass.name;
                }));
    all.passes.push_back({pass.name, "", std::bind_front(run, pass)});
  }
  return all;
}

}  // namespace opgraft
