#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lang/program.hpp"

/// What the stages of `compile` share. Each reports its mistakes and carries on.
namespace opgraft::lang {

/// The state of one compilation, and the names that each file can see.
class Checker {
 public:
  /// An item that other items can name. Patterns and functions share a namespace, as do rules and pipelines.
  struct Symbol {
    enum class Space : uint8_t { Callable, Step, Graph };

    Module* module = nullptr;
    const Item* item = nullptr;
    const FunctionItem* function = nullptr;
    const PatternItem* pattern = nullptr;
    const RuleItem* rule = nullptr;
    const PipelineItem* pipeline = nullptr;
    const GraphItem* graph = nullptr;
  };

  Checker(const Request& request, Program& program) : request(request), program(program) {}

  const Request& request;
  Program& program;
  std::vector<Diagnostic> diagnostics;

  void report(Span span, std::string message, std::string hint = {});
  /// Throws what has been reported, in the order of the files' lines, if anything has.
  void stop_on_errors();

  /// Whether the file's graphs and tests are to be checked.
  bool wants_tests(const Module& module) const;
  bool is_query(const Module& module) const { return request.queries && &module == program.roots.back(); }
  void declare_items(Module& module);
  /// A file's own item hides those of its imports. A name that two imports give different meanings is reported.
  const Symbol* find(const Module& module, Symbol::Space space, Name name);
  std::vector<std::string_view> visible_names(const Module& module, Symbol::Space space) const;
  std::optional<uint32_t> find_native(std::string_view name) const;

 private:
  using Names = std::unordered_map<std::string_view, Symbol>;
  struct Spaces {
    Names of[3];
  };

  void declare(Symbol::Space space, const Symbol& symbol);
  /// Visits `module`, then the imports of each file for which `visit` gives false, each file once.
  void search(const Module& module, const std::function<bool(const Module&)>& visit) const;

  std::unordered_map<const Module*, Spaces> names_;
};

/// The variables of one rule, function, graph or formula, each with a slot in its frame.
class Scope {
 public:
  struct Variable {
    Name name;
    uint32_t slot = 0;
    uint32_t mentions = 0;
    bool must_be_used = false;
    /// The variable of the same name that this one hides.
    std::optional<size_t> hides;
  };

  Scope(Checker& checker, const Module& module) : checker(checker), module(&module) {}

  Checker& checker;
  const Module* module;
  /// In a stamped rule: the name after `for`, and the op that it stands for.
  std::string_view op_variable;
  OpFamily* stamped_op = nullptr;
  /// An unknown name in a type is a symbolic dim, and values need not be used.
  bool in_graph = false;
  uint32_t frame_size = 0;
  size_t pattern_parts = 0;

  uint32_t bind(Name name, bool must_be_used = false);
  /// Counts as a mention.
  Variable* use(std::string_view name);
  const Variable* peek(std::string_view name) const;
  const std::vector<Variable>& variables() const { return variables_; }
  /// Forgets the variables bound since there were `count`, reporting those that were never used.
  void close(size_t count = 0);
  /// Forgets the variables from `first` up to `last` without disturbing later ones.
  void hide(size_t first, size_t last);

 private:
  std::vector<Variable> variables_;
  std::unordered_map<std::string_view, size_t> visible_;
};

/// Reads the roots, their imports and the op tables that they need into `checker.program`.
void load_modules(Checker& checker);
/// Fills the op table from every `op` and `extend` item.
void declare_ops(Checker& checker);

/// The op that `name` calls here, or null after reporting it. `others` are further names to suggest.
OpFamily* resolve_op(Scope& scope, Name name, std::vector<std::string_view> others = {});
/// Gives each keyword of an op's call or pattern its operand, and checks that the arguments fit.
/// Returns which operands the arguments give.
std::vector<bool> check_arguments(Scope& scope, OpFamily& family, const Expr& call, std::vector<int>& operands);
/// `Conv(X, W, B?; auto_pad, group)`.
std::string signature_of(const OpFamily& family);

void check_expression(Scope& scope, Expr& expr);
/// Binds the names of a `let` or a comprehension.
void check_target(Scope& scope, Expr& target, bool must_be_used);
/// Any statement but `match`.
void check_statement(Scope& scope, Statement& statement);
/// The statements of a function or a type rule, which end with its one `emit`.
void check_block(Scope& scope, std::vector<Statement>& statements, const Item& owner);
void check_graph(Scope& scope, GraphItem& graph);
void check_graph_statement(Scope& scope, Statement& statement);
/// For a `with` that nothing would read.
void report_notes(Checker& checker, Span span);

Pattern check_pattern(Scope& scope, const Expr& expr);
void check_pattern_item(Checker& checker, const Module& module, const PatternItem& item);

void check_rule(Checker& checker, Module& module, const RuleItem& item);
Step check_steps(Checker& checker, const Module& module, const std::vector<StepSyntax>& steps);
/// What applying the file runs: its `pipeline main`, or else its own rules until they settle.
Step main_step(Checker& checker, const Module& module);

/// The name that a call starts with.
Name callee_of(const Expr& call);

}  // namespace opgraft::lang
