#include "opgraft/editor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "lang/checker.hpp"
#include "lang/format.hpp"
#include "lang/scan.hpp"
#include "lang/stdlib.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/support/file.hpp"

namespace opgraft {
namespace {

using namespace lang;  // NOLINT(google-build-using-namespace): nearly every name here is the syntax tree's

using Space = Checker::Symbol::Space;

bool holds(Span span, uint32_t offset) { return span.begin <= offset && offset <= span.end; }

/// What the text says about a place without being parsed, since it is being typed.
struct Cursor {
  Span word;
  /// The word before it, if only space lies between.
  std::string_view previous;
  /// The call whose arguments hold it directly.
  std::string_view callee;
  bool starts_argument = false;
  bool is_keyword = false;
  bool in_brackets = false;
  /// Within a comment or quotes, the mark that opened it.
  char inside = 0;
};

Span word_around(const Source& source, size_t offset) {
  const auto in_word = [&](size_t at) { return is_word_byte(source.text[at]) || source.text[at] == '.'; };
  size_t begin = offset, end = offset;
  while (begin > 0 && in_word(begin - 1)) --begin;
  while (end < source.text.size() && in_word(end)) ++end;
  return {&source, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
}

Cursor cursor_at(const Source& source, uint32_t offset) {
  const std::string_view text = source.text;
  Cursor cursor{.word = word_around(source, offset)};
  std::vector<size_t> openers;
  size_t last = 0;
  for (size_t at = 0; at < cursor.word.begin; ++at) {
    const char letter = text[at];
    if (letter == '#' || letter == '"' || letter == '`') {
      const size_t end = end_of_comment_or_quote(text, at);
      if (end >= offset) {
        cursor.inside = letter;
        cursor.word = {&source, static_cast<uint32_t>(at + 1), static_cast<uint32_t>(end)};
        break;
      }
      at = end;
    }
    if (letter == '(' || letter == '[' || letter == '{') openers.push_back(at);
    if ((letter == ')' || letter == ']' || letter == '}') && !openers.empty()) openers.pop_back();
    if (letter != '#' && static_cast<unsigned char>(letter) > ' ') last = at;
  }
  cursor.previous = is_word_byte(text[last]) ? word_around(source, last).text() : "";
  cursor.in_brackets = !openers.empty();
  if (cursor.in_brackets && text[openers.back()] == '(') cursor.callee = word_around(source, openers.back()).text();
  cursor.starts_argument = !cursor.callee.empty() && (text[last] == '(' || text[last] == ',');
  const std::string_view after = text.substr(std::min(text.find_first_not_of(' ', cursor.word.end), text.size()));
  cursor.is_keyword = cursor.starts_argument && after.starts_with('=') && !after.starts_with("==");
  return cursor;
}

/// The place that binds a variable, within one item.
class Binder {
 public:
  explicit Binder(Span use) : use_(use) {}

  std::optional<Span> in_file(const File& file) {
    const auto is_here = [this](const Item& item) { return holds(item.span, use_.begin); };
    for (const RuleItem& rule : file.rules) {
      if (!is_here(rule)) continue;
      if (rule.variable) bind(rule.variable->span);
      visit(rule.statements);
    }
    for (const FunctionItem& function : file.functions) {
      if (is_here(function)) visit(function.parameters, function.statements);
    }
    for (const PatternItem& pattern : file.patterns) {
      if (!is_here(pattern)) continue;
      visit(pattern.parameters, {});
      visit(pattern.body, true);
    }
    for (const OpItem& op : file.ops) {
      if (!is_here(op)) continue;
      visit(op.inputs, {});
      visit(op.attributes, op.type_rule);
    }
    for (const GraphItem& graph : file.graphs) {
      if (is_here(graph)) visit(graph.inputs, graph.statements);
    }
    for (const TestItem& test : file.tests) {
      if (is_here(test)) visit(test.given.inputs, test.given.statements);
    }
    return found_;
  }

 private:
  void bind(Span name) {
    if (name.text() == use_.text()) found_ = name;
  }

  void bind(const Expr& target) {
    if (target.kind == Expr::Kind::Name) bind(target.span);
    for (const Expr& child : target.children) bind(child);
  }

  /// In a pattern a name is bound where it first appears.
  void visit(const Expr& expr, bool is_pattern) {
    if (is_pattern && !found_ && expr.kind == Expr::Kind::Name) bind(expr.span);
    if (expr.kind == Expr::Kind::Comprehension && holds(expr.span, use_.begin)) bind(expr.children[1]);
    if (expr.body && holds(expr.span, use_.begin)) visit(expr.body->inputs, expr.body->statements);
    for (const Expr& child : expr.children) visit(child, is_pattern);
  }

  void visit(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      if (statement.span.begin > use_.begin) break;
      visit(statement.value, statement.kind == Statement::Kind::Match);
      if (statement.kind == Statement::Kind::Let && !holds(statement.value.span, use_.begin)) bind(statement.target);
    }
  }

  void visit(const std::vector<Parameter>& parameters, const std::vector<Statement>& statements) {
    for (const Parameter& parameter : parameters) bind(parameter.name.span);
    visit(statements);
  }

  Span use_;
  std::optional<Span> found_;
};

Definition defined_at(Span name, std::string signature = {}, std::string doc = {}) {
  return {name.source->path, name.source->text, name.begin, name.end, std::move(signature), std::move(doc)};
}

/// An item's text without its block.
std::string heading(const Item& item) {
  const std::string_view text = item.span.text();
  const std::string_view head = text.substr(0, text.find('{'));
  return std::string(head.substr(0, head.find_last_not_of(" \r\n") + 1));
}

std::string text_of(const Parameter& parameter) {
  const Span name = parameter.name.span;
  const uint32_t end = parameter.fallback ? parameter.fallback->span.end
                       : parameter.type   ? parameter.type->span.end
                                          : name.end;
  return std::string(Span{name.source, name.begin, end}.text());
}

/// A file with its imports and every op table, loaded and not checked.
class Workspace {
 public:
  explicit Workspace(Request request) : request_(std::move(request)), checker_(request_, program_) {
    request_.domains = domains_with_tables();
    load_modules(checker_);
    for (const auto& module : program_.modules) {
      checker_.declare_items(*module);
      for (const OpItem& op : module->file->ops) {
        if (!op.extends) ops_[op.name.text].push_back(&op);
      }
    }
    for (auto& [name, versions] : ops_) {
      std::stable_sort(versions.begin(), versions.end(),
                       [](const OpItem* a, const OpItem* b) { return a->opsets.last > b->opsets.last; });
    }
  }

  Completions complete(uint32_t offset) {
    const Cursor cursor = cursor_at(*root().file->source, offset);
    std::vector<Completion> items;
    if (cursor.inside == '"' && cursor.previous == "import") {
      for (const LibraryFile& file : standard_library())
        items.push_back({Completion::Kind::File, std::string(file.name)});
    } else if (cursor.inside == 0) {
      if (cursor.starts_argument) add_attributes(items, cursor.callee);
      add_names(items, cursor);
    }
    return {cursor.word.begin, std::move(items)};
  }

  std::optional<Definition> definition_at(uint32_t offset) {
    const Cursor cursor = cursor_at(*root().file->source, offset);
    const std::string_view word = cursor.word.text();
    if (cursor.inside == '"' && cursor.previous == "import") return imported_file(offset);
    if (cursor.inside != 0 || word.empty()) return std::nullopt;
    if (cursor.is_keyword) {
      const auto attributes = attributes_of(cursor.callee);
      const auto entry = attributes.find(word);
      return entry == attributes.end() ? std::optional<Definition>()
                                       : defined_at(entry->second->name.span, text_of(*entry->second));
    }
    const bool is_called = std::string_view(cursor.word.source->text).substr(cursor.word.end).starts_with('(');
    if (const auto variable = Binder(cursor.word).in_file(*root().file); variable && !is_called)
      return defined_at(*variable);
    for (const Space space : {is_called ? Space::Callable : Space::Step, Space::Graph, Space::Callable}) {
      if (const Checker::Symbol* symbol = checker_.find(root(), space, {word, cursor.word})) {
        return defined_at(symbol->item->name.span, heading(*symbol->item), symbol->item->doc);
      }
    }
    if (const auto native = checker_.find_native(word))
      return Definition{.signature = describe(request_.functions[*native])};
    const auto op = ops_.find(word);
    return op == ops_.end() ? std::optional<Definition>() : define_op(op->second);
  }

 private:
  const Module& root() const { return *program_.roots.front(); }

  static std::string describe(const NativeSignature& native) {
    return fmt::format("fn {}(..)  # built in", native.name);
  }

  static Definition define_op(const std::vector<const OpItem*>& versions) {
    const OpItem& newest = *versions.front();
    std::string doc = newest.doc;
    if (versions.size() > 1) {
      doc += fmt::format("{}Other versions go back to opset {}.", doc.empty() ? "" : "\n\n",
                         versions.back()->opsets.first);
    }
    return defined_at(newest.name.span, heading(newest), std::move(doc));
  }

  std::optional<Definition> imported_file(uint32_t offset) const {
    const std::vector<ImportItem>& items = root().file->imports;
    // An import that failed has no module, and then the two lists do not line up.
    if (items.size() != root().imports.size()) return std::nullopt;
    for (size_t i = 0; i < items.size(); ++i) {
      const File& file = *root().imports[i]->file;
      if (holds(items[i].span, offset)) return defined_at({file.source.get()}, heading(items[i]), file.doc);
    }
    return std::nullopt;
  }

  /// What a call may pass by name. An attribute of an old version may have become an input since.
  std::map<std::string_view, const Parameter*> attributes_of(std::string_view callee) const {
    std::map<std::string_view, const Parameter*> attributes;
    const auto op = ops_.find(callee);
    if (op == ops_.end()) return attributes;
    for (const OpItem* version : op->second) {
      for (const Parameter& attribute : version->attributes) attributes.try_emplace(attribute.name.text, &attribute);
    }
    for (const Parameter& input : op->second.front()->inputs) {
      if (input.optional) attributes.try_emplace(input.name.text, &input);
    }
    return attributes;
  }

  void add_attributes(std::vector<Completion>& items, std::string_view callee) const {
    for (const auto& [name, attribute] : attributes_of(callee)) {
      items.push_back({Completion::Kind::Attribute, std::string(name), text_of(*attribute)});
    }
  }

  void add_symbols(std::vector<Completion>& items, Space space, Completion::Kind kind, Span place) {
    for (const std::string_view name : checker_.visible_names(root(), space)) {
      const Checker::Symbol* symbol = checker_.find(root(), space, {name, place});
      if (symbol != nullptr) items.push_back({kind, std::string(name), heading(*symbol->item)});
    }
  }

  void add_names(std::vector<Completion>& items, const Cursor& cursor) {
    const auto add_words = [&items](Completion::Kind kind, const auto& words) {
      for (const auto& word : words) items.push_back({kind, std::string(word)});
    };
    if (cursor.previous == "given") return add_symbols(items, Space::Graph, Completion::Kind::Graph, cursor.word);
    if (cursor.callee.empty()) {
      add_words(Completion::Kind::Step, request_.passes);
      add_symbols(items, Space::Step, Completion::Kind::Step, cursor.word);
      if (cursor.previous == "apply") return;
      cursor.in_brackets ? add_words(Completion::Kind::Keyword, kStatementWords)
                         : add_words(Completion::Kind::Keyword, kItemWords);
    }
    add_symbols(items, Space::Callable, Completion::Kind::Function, cursor.word);
    for (const NativeSignature& native : request_.functions) {
      items.push_back({Completion::Kind::Function, native.name, describe(native)});
    }
    for (const DTypeInfo& dtype : all_dtypes().subspan(1))
      items.push_back({Completion::Kind::Type, std::string(dtype.name)});
    for (const auto& [name, versions] : ops_)
      items.push_back({Completion::Kind::Op, std::string(name), heading(*versions[0])});
  }

  Request request_;
  Program program_;
  Checker checker_;
  /// Each op's versions, the newest first.
  std::map<std::string_view, std::vector<const OpItem*>> ops_;
};

Request request_for(const OpenFiles& files, const std::string& path) {
  Request request{.roots = {{path, files.at(path)}}, .library_tests = true};
  // By its path if it can be, so that a file of the library is known as that file and an import cycle as a cycle.
  if (path.starts_with('/') && path.ends_with(".rules")) request.roots[0].text.reset();
  rt::declare_natives(rt::standard_natives(), request);
  request.read = [&files](const std::string& wanted) {
    const auto open = files.find(wanted);
    return open != files.end() ? open->second : read_file(wanted);
  };
  return request;
}

}  // namespace

std::string formatted(const std::string& path, std::string text) { return format_source({path, std::move(text)}); }

std::vector<Diagnostic> mistakes_in(const OpenFiles& files, const std::string& path) {
  try {
    if (path.ends_with(".graph")) {
      rt::parse_text(files.at(path), path);
    } else {
      compile(request_for(files, path));
    }
  } catch (const Error& error) {
    return error.diagnostics();
  }
  return {};
}

Completions completions_at(const OpenFiles& files, const std::string& path, uint32_t offset) {
  return Workspace(request_for(files, path)).complete(offset);
}

std::optional<Definition> definition_at(const OpenFiles& files, const std::string& path, uint32_t offset) {
  return Workspace(request_for(files, path)).definition_at(offset);
}

}  // namespace opgraft
