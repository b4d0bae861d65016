// Tells, from their fixed words, which of many patterns may match in a block of text, and where.
#pragma once

#include <utility>

#include "logs/key_finder.h"
#include "logs/pattern.h"

namespace gpuwhy {

// A pattern all of whose words are in the block.
struct Sifted {
  size_t pattern = 0;
  KeyFinder::Slices near = 0;  // where they stand close together
};

class SignSieve {
 public:
  // The keys of each pattern.
  explicit SignSieve(const std::vector<KeyChoices>& patterns);

  // In the patterns' order.
  std::vector<Sifted> sift(std::string_view block);

 private:
  using Range = std::pair<size_t, size_t>;  // of the finder's keys

  KeyFinder finder_;
  std::vector<std::vector<Range>> choices_;       // by pattern; a match holds one key of each
  std::vector<std::vector<size_t>> patterns_at_;  // by the finder's places
  std::vector<size_t> without_keys_;
};

}  // namespace gpuwhy
