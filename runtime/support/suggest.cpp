#include "runtime/support/suggest.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace opgraft {
namespace {

constexpr size_t kMaxSuggestions = 3;
/// Comparing takes quadratic time, and nobody types a longer name by hand.
constexpr size_t kMaxCompared = 256;

/// `hard_sigmoid` and `HardSigmoid` are the same word.
std::string folded(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (letter != '_') result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(old.begin(), old.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    std::swap(older, old);
    std::swap(old, row);
  }
  return old.back();
}

/// `BatchNorm` for `BatchNormalization`, or `hswish` for `std/hswish`.
bool abbreviates(std::string_view part, std::string_view whole) {
  return part.size() >= 3 && (whole.starts_with(part) || whole.ends_with(part));
}

}  // namespace

std::string did_you_mean(std::string_view wrong, std::span<const std::string_view> candidates) {
  if (wrong.size() > kMaxCompared) return {};
  const std::string word = folded(wrong);
  const size_t allowed = std::max<size_t>(word.size() / 3, 1);
  std::vector<std::pair<size_t, std::string_view>> near;
  for (const std::string_view candidate : candidates) {
    if (candidate == wrong || candidate.size() > kMaxCompared) continue;
    const std::string other = folded(candidate);
    const size_t distance = edit_distance(word, other);
    if (distance <= allowed && distance < std::max(word.size(), other.size())) {
      near.emplace_back(distance, candidate);
    } else if (abbreviates(word, other) || (2 * other.size() > word.size() && abbreviates(other, word))) {
      near.emplace_back(allowed + 1, candidate);
    }
  }
  if (near.empty()) return {};
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  const size_t best = near.front().first;
  std::erase_if(near, [best](const auto& entry) { return entry.first > best; });
  near.resize(std::min(near.size(), kMaxSuggestions));

  std::string text = "did you mean ";
  for (size_t i = 0; i < near.size(); ++i) {
    if (i > 0) text += i + 1 == near.size() ? " or " : ", ";
    text.append("`").append(near[i].second).append("`");
  }
  return text + "?";
}

}  // namespace opgraft
