#pragma once

#include <span>
#include <string>
#include <string_view>

namespace opgraft {

/// "did you mean `a`?", with up to three of the nearest candidates, or "" when none is near.
std::string did_you_mean(std::string_view wrong, std::span<const std::string_view> candidates);

}  // namespace opgraft
