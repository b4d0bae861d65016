#include "rules/symptoms/resemblance.h"

#include <algorithm>
#include <optional>

#include "rules/symptoms/text_features.h"

namespace gpuwhy {
namespace {

// docs/catalogue.md says what these mean.
constexpr double odds_of_a_weight = 0.03, odds_of_a_messages_weight = 0.05, widest_odds = 1.5,
                 least_odds = -2.5;
constexpr double odds_of_no_trouble = 0.5, odds_of_no_complaint = -1;
constexpr size_t most_picked = 3;

using Odds = std::map<Cause, double>;

bool is_message(const Candidate& candidate) {
  return candidate.symptom != nullptr && !candidate.symptom->is_loose;
}

bool tells(const Candidate& candidate) {
  return is_message(candidate) && candidate.weight >= weight::telling;
}

class Picker {
 public:
  Picker(const Account& account, const std::vector<Candidate>& chosen, const Sighting& complaint)
      : account_(account), chosen_(chosen), complaint_(complaint) {}

  // None if the text is most like those about the program's own bug.
  std::vector<Candidate> pick(Odds odds) const {
    std::vector<Candidate> picked;
    double least = least_odds;
    for (const auto& [cause, its_odds] : rank(std::move(odds))) {
      if (its_odds < least || picked.size() == most_picked) break;
      std::optional<Candidate> candidate = candidate_for(cause);
      if (!candidate) continue;
      if (candidate->is_aside()) break;
      picked.push_back(*std::move(candidate));
      least = std::max(least, its_odds - widest_odds);
    }
    return picked;
  }

 private:
  std::vector<std::pair<Cause, double>> rank(Odds odds) const {
    // A cause that is too rare to have been learnt starts from even odds.
    for (const Candidate& candidate : chosen_)
      odds[candidate.cause] +=
          candidate.weight * (is_message(candidate) ? odds_of_a_messages_weight : odds_of_a_weight);
    std::vector<std::pair<Cause, double>> ranked(odds.begin(), odds.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<Cause, double>::second);
    return ranked;
  }

  // Prose does not pass a telling message, and beside one, only what a message can mean is guessed.
  std::optional<Candidate> candidate_for(Cause cause) const {
    const auto known = std::ranges::find(chosen_, cause, &Candidate::cause);
    if (known != chosen_.end()) {
      const bool is_outweighed = !is_message(*known) && std::any_of(chosen_.begin(), known, tells);
      return is_outweighed ? std::nullopt : std::optional(*known);
    }
    const bool is_reassured =
        !chosen_.empty() && chosen_.front().cause == harmless && !account_.has("first-person");
    if (cause == harmless || is_reassured) return std::nullopt;
    std::optional<Candidate> guess = guess_of(cause);
    return guess && !is_doubted(account_, cause) ? guess : std::nullopt;
  }

  std::optional<Candidate> guess_of(Cause cause) const {
    Candidate guess{.cause = cause, .weight = weight::least, .only_resembles = true};
    for (const Sighting& message : account_.sightings) {
      const auto suspect = std::ranges::find(message.clue->suspects, cause, &Suspect::cause);
      if (message.is_loose || suspect == message.clue->suspects.end() || suspect->weight <= 0 ||
          is_lifted(account_, message))
        continue;
      guess.symptom = &message;
      guess.suspect = &*suspect;
      guess.lines = {message.line};
      return guess;
    }
    if (std::ranges::any_of(chosen_, tells)) return std::nullopt;
    guess.symptom = &complaint_;
    guess.lines = account_.facts.at(complaint_.clue->name).lines;
    return guess;
  }

  const Account& account_;
  const std::vector<Candidate>& chosen_;
  const Sighting& complaint_;
};

// Words never hide what a program printed, nor what a situation is nearly sure of.
void drop_prose(std::vector<Candidate>& chosen) {
  std::erase_if(chosen, [](const Candidate& any) {
    return !is_message(any) && !any.is_aside() && any.weight < weight::likely - weight::lead;
  });
}

}  // namespace

void rank_by_resemblance(const Account& account, std::vector<Candidate>& chosen) {
  const auto complaint = std::ranges::find_if(
      account.sightings, [](const Sighting& any) { return any.clue->name == "may-be-complaint"; });
  const auto is_firm = [](const Candidate& any) {
    return any.proof != nullptr || any.weight >= weight::likely;
  };
  if (std::ranges::any_of(chosen, is_firm) || (chosen.empty() && complaint == account.sightings.end()))
    return;
  Odds odds = odds_from_words(features_of(account, chosen));
  const bool shows_trouble =
      account.has("reads-as-trouble") || !std::ranges::all_of(chosen, &Candidate::is_aside);
  if (odds[harmless] > (shows_trouble ? odds_of_no_trouble : odds_of_no_complaint)) return drop_prose(chosen);
  const bool is_bare_message =
      !chosen.empty() && tells(chosen.front()) && !account.has("first-person") && !account.has("bug-form");
  if (complaint == account.sightings.end() || is_bare_message) return;

  std::vector<Candidate> picked = Picker(account, chosen, *complaint).pick(std::move(odds));
  for (const Candidate& other : chosen) {
    if (picked.size() < most_shown && !other.is_guess() &&
        std::ranges::count(picked, other.cause, &Candidate::cause) == 0)
      picked.push_back(other);
  }
  std::stable_partition(picked.begin(), picked.end(), [](const Candidate& any) { return !any.is_aside(); });
  chosen = std::move(picked);
}

}  // namespace gpuwhy
