#include "rules/symptoms/text_features.h"

#include <re2/re2.h>

#include "base/format.h"
#include "base/text.h"

namespace gpuwhy {
namespace {

// Chinese has no spaces, so each character is a word. Four digits are often a GPU's name.
void add_stems_and_pairs(std::string_view line, TextFeatures& features) {
  constexpr size_t longest = 5;
  static const RE2 word(R"(([a-z]{2,}|\d+|[\xe4-\xe9][\x80-\xbf]{2}))", RE2::Latin1);
  re2::StringPiece rest(line);
  std::string before;
  for (std::string found; RE2::FindAndConsume(&rest, word, &found);) {
    if (is_digit(found.front()) && found.size() != 4) continue;
    found.resize(std::min(found.size(), longest));
    features.insert(found);
    if (!before.empty()) features.insert(formatted("{} {}", before, found));
    before = found;
  }
}

// As cu121, sm_120, 12.8 and 137.
void add_codes(std::string_view line, TextFeatures& features) {
  constexpr size_t longest = 8;
  static const RE2 code(R"(([a-z]+_?\d+[a-z]*|\d+\.\d+|\b\d\d\d?\b))", RE2::Latin1);
  re2::StringPiece rest(line);
  for (std::string found; RE2::FindAndConsume(&rest, code, &found);)
    features.insert('#' + found.substr(0, longest));
}

}  // namespace

TextFeatures features_of(const Account& account, const std::vector<Candidate>& chosen) {
  constexpr int weight_of_a_grade = 15;
  TextFeatures features;
  for (const Sighting& sighting : account.sightings) {
    const bool is_opening = sighting.clue->name == "opening-line";
    if (!is_opening && sighting.clue->name != "failing-line") continue;
    const std::string line = lower(is_opening ? sighting.match : sighting.line.text);
    add_stems_and_pairs(line, features);
    add_codes(line, features);
  }
  for (const auto& [name, fact] : account.facts) features.insert('+' + name);
  for (const Candidate& candidate : chosen)
    features.insert(formatted("={}:{}", name_of(candidate.cause),
                              std::min(candidate.weight, weight::likely) / weight_of_a_grade));
  return features;
}

}  // namespace gpuwhy
