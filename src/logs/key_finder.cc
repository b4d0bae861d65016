#include "logs/key_finder.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace gpuwhy {
namespace {

constexpr size_t run_length = 4, bits_of_letter = 5;
// A state in which no key ends seems visited already, so most steps write nothing.
constexpr KeyFinder::Slices unwatched = ~KeyFinder::Slices{0};

size_t code_of_run(std::string_view letters, size_t at) {
  size_t code = 0;
  for (const char c : letters.substr(at, run_length))
    code = code << bits_of_letter | (static_cast<size_t>(c) & 31);
  return code;
}

}  // namespace

KeyFinder::KeyFinder(const std::vector<std::string>& keys) : next_(1) {
  for (uint8_t index = 0; index < 26; ++index) symbol_of_['a' + index] = symbol_of_['A' + index] = index + 1;
  for (uint8_t index = 0; index < 10; ++index) symbol_of_['0' + index] = index + 27;
  size_t most_states = 1;
  for (const std::string& key : keys) most_states += key.size();
  next_.reserve(most_states);
  for (const std::string& key : keys) {
    State state = 0;
    for (const char c : key) {
      const uint8_t symbol = symbol_of_[static_cast<uint8_t>(c)];
      if (next_[state][symbol] == 0) {
        next_[state][symbol] = static_cast<State>(next_.size());
        next_.emplace_back();
      }
      state = next_[state][symbol];
    }
    key_ends_.push_back(state);
  }
  fallback_.resize(next_.size());
  visited_.resize(next_.size(), unwatched);
  for (const State end : key_ends_) visited_[end] = 0;
  std::vector<State> by_depth(1, 0);
  for (size_t done = 0; done < by_depth.size(); ++done) {
    const State state = by_depth[done];
    if (visited_[fallback_[state]] == 0) visited_[state] = 0;
    // Most states have one child, so the fallback's row is taken whole, and mended.
    const std::array<State, symbols> children = next_[state];
    if (state != 0) next_[state] = next_[fallback_[state]];
    for (size_t symbol = 1; symbol < symbols; ++symbol) {
      if (children[symbol] == 0) continue;
      by_depth.push_back(children[symbol]);
      fallback_[children[symbol]] = state == 0 ? 0 : std::exchange(next_[state][symbol], children[symbol]);
    }
    next_[state][0] = state;
  }
}

const std::vector<size_t>& KeyFinder::find_in(std::string_view text) {
  // Each step waits for the one before, so several stretches of the text are walked at once. Each runs on
  // into the next, far enough for any key with its spaces.
  constexpr size_t lanes = 4;
  constexpr size_t slices_in_lane = slices / lanes;
  constexpr size_t overlap = 512;
  for (const size_t place : found_) visited_[place] = 0;
  found_.clear();
  Slices* const visited = visited_.data();
  const auto step = [&, rows = next_.data()](State& state, size_t at, size_t slice) {
    state = rows[state][symbol_of_[static_cast<uint8_t>(text[at])]];
    if ((visited[state] >> slice & 1) != 0) [[likely]]
      return;
    if (visited[state] == 0) found_.push_back(state);
    visited[state] |= Slices{1} << slice;
  };
  const size_t slice_size = text.size() / slices;
  const size_t stretch = slice_size * slices_in_lane;
  std::array<State, lanes> states{};
  for (size_t slice = 0; slice < slices_in_lane; ++slice) {
    for (size_t at = slice * slice_size; at < (slice + 1) * slice_size; ++at) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < lanes; ++lane)
        step(states[lane], lane * stretch + at, lane * slices_in_lane + slice);
    }
  }
  for (size_t lane = 0; lane < lanes; ++lane) {
    const size_t end = (lane + 1) * stretch;
    for (size_t at = end; at < std::min(end + overlap, text.size()); ++at)
      step(states[lane], at, std::min((lane + 1) * slices_in_lane, slices - 1));
  }
  // A key may also end inside a longer one.
  for (size_t index = 0, walked = found_.size(); index < walked; ++index) {
    for (size_t state = fallback_[found_[index]]; state != 0; state = fallback_[state]) {
      if (visited[state] == 0) found_.push_back(state);
      visited[state] |= visited[found_[index]];
    }
  }
  return found_;
}

ShortText::ShortText(std::string_view text) : has_run_(size_t{1} << (run_length * bits_of_letter)) {
  std::ranges::copy_if(lower(text), std::back_inserter(seen_), sees);
  for (size_t at = 0; at + run_length <= seen_.size(); ++at) has_run_[code_of_run(seen_, at)] = true;
}

bool ShortText::has(std::string_view key) const { return contains(seen_, key); }

bool ShortText::has_ending_of(std::string_view key) const {
  return key.size() < run_length || has_run_[code_of_run(key, key.size() - run_length)];
}

}  // namespace gpuwhy
