#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opgraft/model.hpp"
#include "opgraft/rules.hpp"

namespace opgraft {

/// How far a run is.
struct Progress {
  enum class Stage : uint8_t { Loading, Rewriting, Saving };

  Stage stage = Stage::Loading;
  /// The nodes of the present sweep over the graph. How many sweeps a run needs is not known beforehand.
  size_t done = 0;
  size_t total = 0;
  size_t rewrites = 0;
};

struct ApplyOptions {
  /// Rules and passes to leave out.
  std::vector<std::string> skip;
  /// Ops and nodes that no rule may match. In a name `*` stands for any text.
  std::vector<std::string> keep;
  /// The run fails unless these rules fire exactly so often.
  std::map<std::string, size_t> expect;
  /// Runs what each rewrite matches and what it emits on the same inputs. The run fails if they disagree.
  bool verify = false;
  /// The standard opset to move the model to before the rules run. If an op cannot move, the model is left halfway,
  /// and cannot be saved.
  std::optional<int> opset;

  // Changes to the interface, which are made before any rule runs. They refer to values by the names in the file.

  /// Values that become inputs, in place of whatever computed them. Inputs that are then not needed go.
  std::vector<std::string> inputs;
  /// The values that the model gives, in place of its outputs.
  std::vector<std::string> outputs;
  /// New shapes for inputs.
  std::map<std::string, std::vector<Size>> shapes;
  /// New sizes for the inputs' dims. A key is a dim's name, `INPUT:AXIS`, or `batch` for first axes that have no name.
  std::map<std::string, Size> dims;
  /// Inputs that become constants. A value is a number or nested lists, as in a rule: `true`, `[[0.5, 1]]`.
  std::map<std::string, std::string> set;
  /// New names for values.
  std::map<std::string, std::string> rename;

  // Ways to watch the run.

  /// Called with a line for each rewrite, in order, and for each turn of a pass that changes something.
  std::function<void(const std::string& line)> trace;
  /// Fills `Report::examples`.
  bool illustrate = false;
  /// Where the whole job saves `to_html` of its report, with the examples. The name ends in `.html`.
  std::string page;
  /// Called as each stage starts and often while rewriting, so it should be quick. What it throws stops the run.
  std::function<void(const Progress&)> progress;
};

struct Report {
  struct Count {
    std::string name;
    size_t count = 0;
    /// Not one of the standard library's rules or passes.
    bool is_own = false;
  };
  /// Matches that only the model's opset stopped.
  struct Blocked {
    std::string rule;
    std::string op;
    /// The first that has the op.
    int opset = 0;
    size_t count = 0;
  };
  struct Verification {
    struct Unchecked {
      std::string rule;
      std::string reason;
      size_t count = 0;
    };

    /// Rewrites that agree, and how many of them were run. The others equal one that was.
    size_t checked = 0;
    size_t distinct = 0;
    std::vector<Unchecked> unchecked;
  };
  /// A rule with its first match.
  struct Example {
    std::string rule;
    std::string file;
    int line = 0;
    std::string doc;
    /// With the named patterns that it uses.
    std::string source;
    std::string node;
    /// Before and after, as SVG.
    std::string picture;
  };
  struct Seconds {
    double rules = 0;
    double load = 0;
    /// With type inference.
    double rewrite = 0;
    double save = 0;
  };

  /// How often each rule that ran fired, and how many changes each pass made, in the order of the pipeline.
  std::vector<Count> fired;
  std::vector<Blocked> blocked;
  /// With `ApplyOptions::verify`.
  std::optional<Verification> verification;
  std::map<std::string, size_t> ops_before;
  std::map<std::string, size_t> ops_after;
  std::vector<Diagnostic> warnings;
  Seconds seconds;
  /// The file that the model came from, if any.
  std::string model;
  /// One for each rule that fired, if `ApplyOptions::illustrate` asked for them.
  std::vector<Example> examples;
};

/// Rewrites the model in place. After an `Error` it is valid, but may be partly rewritten.
Report apply(Model& model, const Rules& rules, const ApplyOptions& options = {});

/// The whole job: compiles `rules`, loads `input`, rewrites it, and saves it as `output` unless that is "".
/// After an `Error` no file has changed.
Report apply(const std::string& input, const std::string& output, const std::vector<std::string>& rules,
             const ApplyOptions& options = {});

/// The same, for rules that are compiled already and a model that need not be in a file.
Report apply(const std::function<Model()>& load, const std::function<void(Model&)>& save, const Rules& rules,
             const ApplyOptions& options = {});

/// Gives every value the type that the ops' declarations, the library's and those in `rules`, imply. `apply` does too.
/// Returns the warnings.
std::vector<Diagnostic> infer_types(Model& model, const Rules& rules = Rules::load({}));

std::string to_json(const Report& report);
/// For people.
std::string to_text(const Report& report);
/// One page that needs no other file. A notebook can show it as it is.
std::string to_html(const Report& report);

}  // namespace opgraft
