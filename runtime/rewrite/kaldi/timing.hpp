#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/cycles.hpp"

/// The delay analysis: at which times each value of a Kaldi network is defined, and when it can be computed.
namespace opgraft::rt::kaldi {

/// The most frames that a value may lie before or after the input that it needs.
constexpr int64_t kMaxContext = 10'000;

enum Side : uint8_t { Past, Future };

struct Timing {
  /// How many frames of input it needs on each side of its own time; negative if it needs only the other side.
  /// None if it is defined at all times, because it reads the input only through IfDefined or not at all.
  std::array<std::optional<int64_t>, 2> context;
  /// The same for being other than at rest: with less input than this it is undefined, or has the value that it has
  /// when no IfDefined finds anything. None if it never changes.
  std::array<std::optional<int64_t>, 2> onset;
  /// By how many rows it runs behind the input.
  int64_t delay = 0;

  bool is_always_defined() const { return !context[Past]; }
  bool is_timeless() const { return !onset[Past]; }
};

struct Schedule {
  Table<ValueId, Timing> timings;
  /// Kaldi's left and right context: the copies of the first and the last frame that it puts around an utterance.
  std::array<int64_t, 2> context{};
  /// The rows before and after the utterance's own.
  std::array<int64_t, 2> margin{};
  int64_t output_delay = 0;
  /// The nodes that are defined at all times, producers first.
  std::vector<NodeId> always_defined;
};

/// With these delays no node reads a later row. Throws `Error` if there are none.
Schedule schedule_streaming(const Model& model, ValueId input, ValueId output);
/// With these delays each cycle reads only earlier rows or only later ones.
Schedule schedule_offline(const Model& model, ValueId input, ValueId output);

bool is_op(const Model& model, NodeId node, std::string_view name);
/// The `t` of a MemoryOffset; 0 for any other node.
int64_t offset_of(const Model& model, NodeId node);
/// The columns of a value that has one row for each frame.
int64_t width_of(const Model& model, ValueId value);

/// What an input reads once the MemoryOffsets before it are added up.
struct Read {
  ValueId source;
  int64_t t = 0;
};
Read read_of(const Model& model, ValueId value);

}  // namespace opgraft::rt::kaldi
