#include "rules/symptoms/situations.h"

#include <algorithm>
#include <utility>

#include "rules/symptoms/terms.h"

namespace gpuwhy {
namespace {

// The words of a situation count for nothing until its condition holds too.
std::vector<Sighting> take_out_words(Account& account) {
  const auto is_other = [](const Sighting& any) { return !any.clue->is_situation(); };
  const auto first = std::stable_partition(account.sightings.begin(), account.sightings.end(), is_other);
  std::vector<Sighting> words(first, account.sightings.end());
  account.sightings.erase(first, account.sightings.end());
  for (const Sighting& sighting : words) account.facts.erase(sighting.clue->name);
  return words;
}

}  // namespace

void note_situations(Account& account) {
  const std::vector<Sighting> words = take_out_words(account);
  const Terms terms(account, nullptr);
  std::vector<LogLine> reasons;
  const auto holds = [&](std::string_view condition) { return terms.holds(condition, &reasons); };
  for_each_situation(holds, [&](const Clue& situation) {
    std::vector<LogLine> lines = std::exchange(reasons, {});
    Sighting sighting{.clue = &situation, .is_loose = true, .match = "yes"};
    if (!situation.signs.empty() || !situation.loose_signs.empty()) {
      const auto said = std::ranges::find(words, &situation, &Sighting::clue);
      if (said == words.end()) return;
      sighting = *said;
      lines.insert(lines.begin(), said->line);
    }
    // What was examined has no line, which only a symptom needs.
    if (lines.empty() && situation.is_symptom()) return;
    if (!lines.empty()) sighting.line = lines.front();
    account.facts[situation.name] = {sighting.match, std::move(lines), false};
    account.sightings.push_back(std::move(sighting));
  });
}

}  // namespace gpuwhy
