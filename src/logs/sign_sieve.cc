#include "logs/sign_sieve.h"

#include <algorithm>

namespace gpuwhy {
namespace {

std::vector<std::string> all_keys(const std::vector<KeyChoices>& patterns) {
  std::vector<std::string> keys;
  for (const KeyChoices& choices : patterns) {
    for (const std::vector<std::string>& choice : choices)
      keys.insert(keys.end(), choice.begin(), choice.end());
  }
  return keys;
}

}  // namespace

SignSieve::SignSieve(const std::vector<KeyChoices>& patterns)
    : finder_(all_keys(patterns)), choices_(patterns.size()), patterns_at_(finder_.places()) {
  size_t count = 0;
  for (size_t index = 0; index < patterns.size(); ++index) {
    const KeyChoices& choices = patterns[index];
    if (choices.empty()) {
      without_keys_.push_back(index);
      continue;
    }
    for (const std::vector<std::string>& choice : choices) {
      choices_[index].emplace_back(count, count + choice.size());
      count += choice.size();
    }
    // A pattern is looked at only if a block has one of its longest keys.
    const auto longest = std::ranges::max_element(choices, {}, shortest_key) - choices.begin();
    const auto [first, last] = choices_[index][static_cast<size_t>(longest)];
    for (size_t key = first; key < last; ++key) patterns_at_[finder_.place_of(key)].push_back(index);
  }
}

std::vector<Sifted> SignSieve::sift(std::string_view block) {
  std::vector<size_t> candidates = without_keys_;
  for (const size_t place : finder_.find_in(block))
    candidates.insert(candidates.end(), patterns_at_[place].begin(), patterns_at_[place].end());
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  std::vector<Sifted> sifted;
  for (const size_t index : candidates) {
    bool is_present = true;
    KeyFinder::Slices near = ~KeyFinder::Slices{0};
    for (const auto& [first, last] : choices_[index]) {
      KeyFinder::Slices any = 0;
      for (size_t key = first; key < last; ++key) any |= finder_.slices_at(finder_.place_of(key));
      is_present = is_present && any != 0;
      near &= any | any << 1 | any >> 1;
    }
    if (is_present) sifted.push_back({index, near});
  }
  return sifted;
}

}  // namespace gpuwhy
