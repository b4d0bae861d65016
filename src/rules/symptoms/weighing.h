// Each symptom's suspects are weighed against the facts.
#pragma once

#include <algorithm>

#include "base/lists.h"
#include "findings/finding.h"
#include "logs/account.h"

namespace gpuwhy {

// docs/catalogue.md says what these mean.
namespace weight {
constexpr int least = 20, guess = 28, telling = 32, likely = 60, certain = 90, lead = 10;
constexpr int of_proof = 40, of_examined_proof = 70, of_second_symptom = 4, of_clean_examination = -30,
              of_doubt = -20, of_failing_kernel = 200;
}  // namespace weight

inline constexpr size_t most_shown = 4;
inline constexpr Cause own_bug = Cause::log_program_bug;
inline constexpr Cause harmless = Cause::log_harmless;
inline constexpr std::string_view any_failure = "some-failure";

// A finding that the rules gave.
struct Proof {
  Finding finding;
  std::vector<LogLine> lines;
  bool is_firm = false;      // it rests on nothing that was read from prose
  bool is_examined = false;  // it comes from the real files or machine
};

struct Candidate {
  Cause cause{};
  int weight = 0;
  const Sighting* symptom = nullptr;
  const Suspect* suspect = nullptr;
  const Proof* proof = nullptr;
  std::vector<LogLine> lines;
  std::vector<const Clue*> explains;
  bool was_survived = false;
  bool only_resembles = false;  // no clue weighs enough for it

  // A situation has weighed the words with the facts.
  bool is_only_prose() const {
    return symptom->is_loose && (!symptom->clue->is_situation() || weight < weight::guess);
  }
  // The text shows trouble, and has next to nothing for this cause over another.
  bool is_guess() const {
    return only_resembles || (weight < weight::guess && proof == nullptr && symptom->is_loose && !is_aside());
  }
  bool is_aside() const { return cause == own_bug || cause == harmless; }
  bool is_rival_of(const Candidate& other) const {
    return this != &other &&
           std::ranges::any_of(explains, [&](const Clue* clue) { return holds(other.explains, clue); });
  }
};

// Those that are worth showing, the heaviest first and notes last. A cause that is ruled out needs a proof.
std::vector<Candidate> weigh_causes(const Account& account, const std::vector<Proof>& proofs,
                                    const std::vector<Cause>& ruled_out);

// Whether it is about a kernel that the driver says has failed.
bool has_kernel(const Account& account, const Proof& proof);
// Whether the facts tell against a cause that only prose is for.
bool is_doubted(const Account& account, Cause cause);
// Whether the facts make it no symptom.
bool is_lifted(const Account& account, const Sighting& symptom);

}  // namespace gpuwhy
