#pragma once

#include <map>

#include "runtime/rewrite/verify/excerpt.hpp"

namespace opgraft::rt {

using Resizing = std::map<int64_t, int64_t>;

/// Smaller sizes for the fixed dims of an excerpt's inputs that make no difference to what it computes: those that no
/// constant has, and along which every op treats all places alike. Empty if the inputs are small as they are.
Resizing shrunk_sizes(Session& session, const Excerpt& excerpt);

/// About how many elements the largest of the excerpt's inputs and results has, with these sizes.
double largest_value(const Model& model, const Excerpt& excerpt, const Resizing& resized);

}  // namespace opgraft::rt
