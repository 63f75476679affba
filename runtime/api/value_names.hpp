#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft {

/// Finds the main graph's values by what a user may call them: their own name, any other tensor name that OpenVINO IR
/// gives them, or the name of the node whose only output they are.
class ValueNames {
 public:
  explicit ValueNames(const rt::Model& model);

  /// None if nothing has the name.
  rt::ValueId find(const std::string& name) const;
  /// These throw `Error`, with the nearest names, if nothing has the name.
  rt::ValueId value(const std::string& name) const;
  rt::ValueId input(const std::string& name) const;
  /// Each value once. An item may be several names with commas between them, and a name may hold commas itself.
  std::vector<rt::ValueId> values(const std::vector<std::string>& items) const;

 private:
  const rt::Model& model_;
  std::unordered_map<std::string, rt::ValueId> values_;
};

/// Gives values other names, all at once, so that two may swap. Throws `Error` if a name is taken.
void rename_values(rt::Model& model, const std::map<std::string, std::string>& new_names);

}  // namespace opgraft
