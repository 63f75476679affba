#pragma once

#include "opgraft/apply.hpp"
#include "runtime/eval/session.hpp"

namespace opgraft {

/// Makes the changes to the model's interface that the options ask for.
void change_interface(rt::Session& session, const ApplyOptions& options);

/// Whether the options change what is known of the inputs, so that the outputs' declared types follow.
inline bool changes_sizes(const ApplyOptions& options) {
  return !options.shapes.empty() || !options.dims.empty() || !options.set.empty();
}

}  // namespace opgraft
