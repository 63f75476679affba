#include "lang/checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace opgraft::lang {

void Checker::report(Span span, std::string message, std::string hint) {
  // Stamped rules and named patterns report one mistake many times, so there is room for repeats.
  constexpr size_t kMostKept = 20 * kMaxDiagnostics;
  if (diagnostics.size() < kMostKept) diagnostics.push_back(diagnose(span, std::move(message), std::move(hint)));
}

void Checker::stop_on_errors() {
  if (diagnostics.empty()) return;
  const auto place = [](const Diagnostic& d) { return std::tie(d.file, d.line, d.column); };
  std::stable_sort(diagnostics.begin(), diagnostics.end(),
                   [&](const Diagnostic& a, const Diagnostic& b) { return place(a) < place(b); });
  const auto end = std::unique(diagnostics.begin(), diagnostics.end(), [&](const Diagnostic& a, const Diagnostic& b) {
    return place(a) == place(b) && a.message == b.message;
  });
  diagnostics.resize(std::min<size_t>(end - diagnostics.begin(), kMaxDiagnostics));
  throw Error(std::move(diagnostics));
}

bool Checker::wants_tests(const Module& module) const {
  const bool is_root = std::find(program.roots.begin(), program.roots.end(), &module) != program.roots.end();
  return module.library_name.empty() || (request.library_tests && is_root);
}

void Checker::declare(Symbol::Space space, const Symbol& symbol) {
  const Name name = symbol.item->name;
  const auto [earlier, added] = names_[symbol.module].of[static_cast<size_t>(space)].try_emplace(name.text, symbol);
  if (added) return;
  report(name.span, fmt::format("`{}` is defined twice", name.text),
         fmt::format("the first is on line {}", diagnose(earlier->second.item->name.span, "").line));
}

void Checker::declare_items(Module& module) {
  using enum Symbol::Space;
  const File& file = *module.file;
  names_[&module];
  for (const auto& item : file.functions) declare(Callable, {.module = &module, .item = &item, .function = &item});
  for (const auto& item : file.patterns) declare(Callable, {.module = &module, .item = &item, .pattern = &item});
  for (const auto& item : file.rules) declare(Step, {.module = &module, .item = &item, .rule = &item});
  for (const auto& item : file.pipelines) declare(Step, {.module = &module, .item = &item, .pipeline = &item});
  for (const auto& item : file.graphs) declare(Graph, {.module = &module, .item = &item, .graph = &item});
}

void Checker::search(const Module& module, const std::function<bool(const Module&)>& visit) const {
  if (visit(module) || module.imports.empty()) return;
  std::vector<const Module*> queue = {&module};
  std::vector<const Module*> seen = queue;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const Module* imported : queue[next]->imports) {
      if (std::find(seen.begin(), seen.end(), imported) != seen.end()) continue;
      seen.push_back(imported);
      if (!visit(*imported)) queue.push_back(imported);
    }
  }
}

const Checker::Symbol* Checker::find(const Module& module, Symbol::Space space, Name name) {
  const Symbol* found = nullptr;
  const auto is_direct = [&](const Module* other) {
    return std::find(module.imports.begin(), module.imports.end(), other) != module.imports.end();
  };
  search(module, [&](const Module& each) {
    const Names& names = names_.at(&each).of[static_cast<size_t>(space)];
    const auto entry = names.find(name.text);
    if (entry == names.end() || (name.text == "main" && &each != &module)) return false;
    if (found == nullptr) {
      found = &entry->second;
    } else if (is_direct(&each) || !is_direct(found->module)) {
      report(name.span, fmt::format("`{}` is defined in both {} and {}", name.text, found->module->path(), each.path()),
             "import only one of them, or rename one");
    }
    return true;
  });
  return found;
}

std::vector<std::string_view> Checker::visible_names(const Module& module, Symbol::Space space) const {
  std::vector<std::string_view> visible;
  search(module, [&](const Module& each) {
    for (const auto& entry : names_.at(&each).of[static_cast<size_t>(space)]) visible.push_back(entry.first);
    return false;
  });
  std::sort(visible.begin(), visible.end());
  return visible;
}

std::optional<uint32_t> Checker::find_native(std::string_view name) const {
  // From the last, so that a host's function hides a built-in one.
  for (auto index = static_cast<uint32_t>(request.functions.size()); index-- > 0;) {
    if (request.functions[index].name == name) return index;
  }
  return std::nullopt;
}

uint32_t Scope::bind(Name name, bool must_be_used) {
  Variable variable{.name = name, .slot = frame_size++, .must_be_used = must_be_used && !name.text.starts_with('_')};
  const auto [entry, added] = visible_.try_emplace(name.text, variables_.size());
  if (!added) variable.hides = std::exchange(entry->second, variables_.size());
  variables_.push_back(variable);
  return variable.slot;
}

Scope::Variable* Scope::use(std::string_view name) {
  const auto entry = visible_.find(name);
  if (entry == visible_.end()) return nullptr;
  ++variables_[entry->second].mentions;
  return &variables_[entry->second];
}

const Scope::Variable* Scope::peek(std::string_view name) const {
  const auto entry = visible_.find(name);
  return entry == visible_.end() ? nullptr : &variables_[entry->second];
}

void Scope::hide(size_t first, size_t last) {
  for (size_t index = last; index-- > first;) {
    const Variable& variable = variables_[index];
    const auto entry = visible_.find(variable.name.text);
    if (entry == visible_.end() || entry->second != index) continue;
    if (variable.hides) {
      entry->second = *variable.hides;
    } else {
      visible_.erase(entry);
    }
  }
}

void Scope::close(size_t count) {
  for (size_t index = count; index < variables_.size(); ++index) {
    const Variable& variable = variables_[index];
    if (!variable.must_be_used || variable.mentions > 0) continue;
    checker.report(variable.name.span, fmt::format("unused variable `{}`", variable.name.text),
                   fmt::format("use it, or write `_` or `_{}` to ignore it", variable.name.text));
  }
  hide(count, variables_.size());
  variables_.resize(count);
}

Name callee_of(const Expr& call) {
  const auto length =
      static_cast<uint32_t>(std::min(call.span.text().find_first_of("( \t\r\n="), call.span.text().size()));
  return {call.text, {call.span.source, call.span.begin, call.span.begin + length}};
}

}  // namespace opgraft::lang
