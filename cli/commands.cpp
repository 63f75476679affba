#include "cli/commands.hpp"

namespace opgraft::cli {

// Each is defined in the file of its name.
Command apply_command();
Command test_command();
Command list_command();

std::vector<Command> all_commands() {
  return {
      apply_command(),
      test_command(),
      list_command(),
  };
}

}  // namespace opgraft::cli
