#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "opgraft/builder.hpp"
#include "opgraft/data.hpp"

namespace opgraft {

/// What a host adds to the language. The rules keep a copy, and call it from every thread that applies them.
struct Natives {
  /// Rules call it in guards, replacements and type rules, perhaps at matches that then fail, so it should have no side
  /// effects. It is not called with an argument that is `Unknown`. An `Error` is reported at the call in the rule.
  struct Function {
    std::string name;
    size_t fewest_arguments = 0;
    size_t most_arguments = 0;
    std::function<Data(std::span<const Data>)> call;
  };

  /// Pipelines name it as a step. It gets the main graph with its types up to date, and returns how many changes it
  /// made, so that `repeat` knows when to stop.
  struct Pass {
    std::string name;
    std::function<size_t(Builder&)> run;
  };

  std::vector<Function> functions;
  std::vector<Pass> passes;

  /// Takes the number and the types of the arguments from the callable: `[](Tensor w, int bits) -> bool`. They are
  /// those that `Data::as` takes.
  template <typename Callable>
  Natives& function(std::string name, Callable callable) {
    functions.push_back(adapt(std::move(name), std::function(std::move(callable))));
    return *this;
  }

  Natives& pass(std::string name, std::function<size_t(Builder&)> run) {
    passes.push_back({std::move(name), std::move(run)});
    return *this;
  }

 private:
  template <typename Result, typename... Parameters>
  static Function adapt(std::string name, std::function<Result(Parameters...)> typed) {
    const auto call = [typed = std::move(typed)]([[maybe_unused]] std::span<const Data> arguments) {
      return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
        return Data(typed(arguments[kPositions].template as<std::remove_cvref_t<Parameters>>()...));
      }(std::index_sequence_for<Parameters...>());
    };
    return {std::move(name), sizeof...(Parameters), sizeof...(Parameters), call};
  }
};

}  // namespace opgraft
