// Finds and parses the files of a program.
#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "lang/checker.hpp"
#include "lang/parser.hpp"
#include "lang/stdlib.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEnding = ".rules";
constexpr std::string_view kStandardTable = "std/ops/onnx";
constexpr std::string_view kStandardOverlay = "std/ops/onnx/";

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kTables = {{
    {"ai.onnx.ml", "std/ops/ml"},
    {"ai.onnx.preview", "std/ops/ml"},
    {"ai.onnx.preview.training", "std/ops/ml"},
    {"com.microsoft", "std/ops/microsoft"},
    {"kaldi", "std/ops/kaldi"},
    {"mx", "std/ops/mxnet"},
    {"ov", "std/ops/openvino"},
}};

/// The library file that declares the ops of a domain, or "". Each costs start-up time, so is loaded only if needed.
std::string_view table_of(std::string_view domain) {
  for (const auto& [name, table] : kTables) {
    if (name == domain) return table;
  }
  return {};
}

const LibraryFile* library_file(std::string_view name) {
  if (name.ends_with(kEnding)) name.remove_suffix(kEnding.size());
  for (const LibraryFile& file : standard_library()) {
    if (file.name == name) return &file;
  }
  return nullptr;
}

std::string suggest_library_file(std::string_view name) {
  std::vector<std::string_view> names;
  for (const LibraryFile& file : standard_library()) names.push_back(file.name);
  if (name.find(',') != std::string_view::npos) return "give each file by itself, without commas";
  const auto is_same_file = [&](std::string_view each) {
    return each.ends_with(name.substr(name.rfind('/'))) && !each.starts_with("std/ops/");
  };
  if (const auto elsewhere = std::ranges::find_if(names, is_same_file); elsewhere != names.end())
    return fmt::format("did you mean `{}`?", *elsewhere);
  const std::string near = did_you_mean(name, names);
  return near.empty() ? "`opgraft list` shows the standard library" : near;
}

class Loader {
 public:
  explicit Loader(Checker& checker) : checker_(checker), program_(checker.program) {}

  void run() {
    // The roots come first so that a library file that is named by its path keeps that path in messages.
    for (const Request::Root& root : checker_.request.roots) {
      try {
        program_.roots.push_back(root.text ? &add(root.path, {root.path, *root.text}, "") : &load(root.path));
      } catch (const Error& error) {
        checker_.diagnostics.insert(checker_.diagnostics.end(), error.diagnostics().begin(), error.diagnostics().end());
      }
    }
    load_standard_table();
    for (const std::string& domain : checker_.request.domains) need(domain);
    // NOLINTNEXTLINE(modernize-loop-convert): a table that is needed joins the list
    for (size_t i = 0; i < program_.modules.size(); ++i) find_domains(*program_.modules[i]);
  }

 private:
  void load_standard_table() {
    load(std::string(kStandardTable));
    std::vector<Module*> overlay;
    for (const LibraryFile& file : standard_library()) {
      if (file.name.starts_with(kStandardOverlay)) overlay.push_back(&load(std::string(file.name)));
    }
    for (Module* module : overlay) module->imports.insert(module->imports.end(), overlay.begin(), overlay.end());
  }

  Module& load(const std::string& path) {
    // A root that was given as text goes by its name alone.
    if (Module* known = find(path)) return *known;
    if (path.starts_with("std/")) {
      const LibraryFile* file = library_file(path);
      if (file == nullptr) throw Error(path, "the standard library has no such file", suggest_library_file(path));
      const std::string name(file->name);
      if (Module* known = find(name)) return *known;
      return add(name, {name, std::string(file->text)}, file->name);
    }
    if (strcasecmp(fs::path(path).extension().c_str(), ".rules") != 0) {
      throw Error(path, "rules are a `.rules` file or `std/NAME`",
                  library_file("std/" + path) != nullptr ? fmt::format("did you mean `std/{}`?", path) : "");
    }
    std::error_code ignored;
    const std::string key = fs::weakly_canonical(fs::absolute(path, ignored), ignored).string();
    if (Module* known = find(key)) return *known;
    std::string text = checker_.request.read ? checker_.request.read(path) : read_file(path);
    // A file of the library, named by its path, is that file: loading it twice would declare its ops twice.
    for (const LibraryFile& file : standard_library()) {
      if (file.text != text) continue;
      if (Module* known = find(std::string(file.name))) return *known;
      return add(std::string(file.name), {path, std::move(text)}, file.name);
    }
    return add(key, {path, std::move(text)}, "");
  }

  Module* find(const std::string& key) {
    const auto entry = loaded_.find(key);
    return entry == loaded_.end() ? nullptr : entry->second;
  }

  Module& add(const std::string& key, Source source, std::string_view library_name) {
    auto module = std::make_unique<Module>();
    const bool needs_tests = library_name.empty() || checker_.request.library_tests;
    module->file =
        needs_tests ? parse(std::move(source), checker_.diagnostics) : parse_without_tests(std::move(source));
    module->library_name = library_name;
    loaded_[key] = module.get();
    open_.push_back(module.get());
    for (const ImportItem& item : module->file->imports) import(*module, item);
    open_.pop_back();
    return *program_.modules.emplace_back(std::move(module));
  }

  void import(Module& module, const ImportItem& item) {
    if (open_.size() >= kMaxImportDepth) {
      checker_.report(item.name.span, fmt::format("imports nest more than {} deep", kMaxImportDepth));
      return;
    }
    std::string path(item.name.text);
    if (!path.starts_with("std/")) {
      const fs::path from = module.library_name.empty() ? module.path() : std::string(module.library_name);
      path = (from.parent_path() / path).lexically_normal().string();
      if (module.library_name.empty() && path.starts_with("std/")) path = "./" + path;
    }
    try {
      Module& imported = load(path);
      const auto again = std::find(open_.begin(), open_.end(), &imported);
      if (again == open_.end()) return module.imports.push_back(&imported);
      std::string chain;
      for (auto each = again; each != open_.end(); ++each) chain += (*each)->path() + " -> ";
      checker_.report(item.name.span, "import cycle: " + chain + imported.path(),
                      "move what the files share into a third file");
    } catch (const Error& error) {
      const Diagnostic& cause = error.diagnostics().front();
      checker_.report(item.name.span, fmt::format("cannot import {}: {}", path, cause.message), cause.hint);
    }
  }

  void need(std::string_view domain) {
    if (!program_.lacks_table(domain)) return;
    program_.tables.push_back(table_of(domain));
    load(std::string(table_of(domain)));
  }

  void find_domains(const Expr& expr) {
    if (expr.kind == Expr::Kind::Call || expr.kind == Expr::Kind::Name) {
      if (const std::string_view domain = split_domain(expr.text).first; !domain.empty()) need(domain);
    }
    for (const Expr& child : expr.children) find_domains(child);
    if (expr.body) find_domains(expr.body->statements);
  }

  void find_domains(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) find_domains(statement.value);
  }

  void find_domains(const Module& module) {
    const File& file = *module.file;
    for (const RuleItem& item : file.rules) {
      find_domains(item.ops);
      find_domains(item.statements);
    }
    for (const PatternItem& item : file.patterns) find_domains(item.body);
    for (const FunctionItem& item : file.functions) find_domains(item.statements);
    for (const OpItem& item : file.ops) {
      if (item.extends) need(split_domain(item.name.text).first);
      if (item.spelling_of) find_domains(*item.spelling_of);
    }
    if (!checker_.wants_tests(module)) return;
    const auto visit = [&](const GraphItem& graph) {
      for (const OpsetImport& opset : graph.opsets) need(opset.domain.text);
      find_domains(graph.statements);
    };
    for (const GraphItem& item : file.graphs) visit(item);
    for (const TestItem& item : file.tests) {
      visit(item.given);
      find_domains(item.expected);
    }
  }

  Checker& checker_;
  Program& program_;
  std::unordered_map<std::string, Module*> loaded_;
  /// The chain of imports that leads to the file being loaded.
  std::vector<const Module*> open_;
};

}  // namespace

std::vector<std::string> domains_with_tables() {
  std::vector<std::string> domains;
  domains.reserve(kTables.size());
  for (const auto& [domain, table] : kTables) domains.emplace_back(domain);
  return domains;
}

bool Program::lacks_table(std::string_view domain) const {
  const std::string_view table = table_of(domain);
  return !table.empty() && library_file(table) != nullptr &&
         std::find(tables.begin(), tables.end(), table) == tables.end();
}

void load_modules(Checker& checker) { Loader(checker).run(); }

}  // namespace opgraft::lang
