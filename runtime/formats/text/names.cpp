#include "runtime/formats/text/names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lang/program.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::rt::text {

const Object* Names::find(std::string_view name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto entry = scope->bound.find(name); entry != scope->bound.end()) return &scope->objects[entry->second];
  }
  return nullptr;
}

bool Names::bind(std::string_view name, Object object) {
  Scope& scope = scopes_.back();
  if (!scope.awaited.empty() && object.single().is(Object::Kind::Value)) {
    if (const auto entry = scope.awaited.find(name); entry != scope.awaited.end()) {
      replace(entry->second.stand_in, object.single().value());
      scope.awaited.erase(entry);
    }
  }
  scope.objects.push_back(std::move(object));
  return scope.bound.insert_or_assign(name, static_cast<uint32_t>(scope.objects.size() - 1)).second;
}

ValueId Names::value(std::string_view name, lang::Span span) {
  if (const Object* object = find(name)) {
    return object->single().is(Object::Kind::Value) ? object->single().value() : ValueId{};
  }
  read_ahead_ = true;
  auto& awaited = scopes_.back().awaited;
  if (!awaited.contains(name)) awaited[name] = {model_.add_value(graph(), name), span};
  return awaited[name].stand_in;
}

void Names::replace(ValueId stand_in, ValueId value) {
  model_.replace_uses(stand_in, value);
  model_[stand_in].kind = Value::Kind::Dead;
}

void Names::leave(std::vector<Diagnostic>& diagnostics) {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  if (scopes_.empty()) return report(scope, diagnostics);
  for (const auto& [name, awaited] : scope.awaited) {
    const auto [outer, is_new] = scopes_.back().awaited.try_emplace(name, awaited);
    if (!is_new) replace(awaited.stand_in, outer->second.stand_in);
  }
}

void Names::report(const Scope& scope, std::vector<Diagnostic>& diagnostics) const {
  if (scope.awaited.empty()) return;
  std::vector<std::string_view> known;
  for (const auto& entry : scope.bound) known.push_back(entry.first);
  std::vector<Awaited> missing;
  for (const auto& entry : scope.awaited) missing.push_back(entry.second);
  std::sort(missing.begin(), missing.end(),
            [](const Awaited& a, const Awaited& b) { return a.span.begin < b.span.begin; });
  missing.resize(std::min(missing.size(), lang::kMaxDiagnostics));
  // Each suggestion compares with every name, so a large graph gets one only for its first mistake.
  constexpr size_t kFewNames = 10'000;
  for (const auto& [stand_in, span] : missing) {
    const std::string_view name = model_[stand_in].name;
    diagnostics.push_back(lang::diagnose(span, fmt::format("nothing defines `{}`", name), did_you_mean(name, known)));
    if (known.size() > kFewNames) known.clear();
  }
}

}  // namespace opgraft::rt::text
