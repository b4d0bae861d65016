#include "rules/symptoms/weighing.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "rules/symptoms/terms.h"

namespace gpuwhy {
namespace {

class Weigher {
 public:
  Weigher(const Account& account, const std::vector<Proof>& proofs, const std::vector<Cause>& ruled_out)
      : account_(account), proofs_(proofs), ruled_out_(ruled_out) {}

  std::vector<Candidate> run() {
    for (const Sighting& sighting : account_.sightings) {
      if (is_lifted(account_, sighting) || is_field_of_listing(sighting)) continue;
      for (const Suspect& suspect : sighting.clue->suspects) consider(sighting, suspect);
    }
    prefer_messages_to_prose();
    prefer_errors_to_effects();
    add_bare_proofs();
    prefer_proof_of_kernel();
    doubt_what_was_survived();
    drop_what_was_outlived();
    drop_what_is_only_feared();
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::weight);
    return choose();
  }

 private:
  // Of several in real files, the one that has the kernel which failed.
  const Proof* proof_of(Cause cause) const {
    const Proof* best = nullptr;
    for (const Proof& proof : proofs_) {
      if (proof.finding.cause == cause &&
          (best == nullptr || (has_kernel(account_, proof) && !has_kernel(account_, *best))))
        best = &proof;
    }
    return best;
  }

  // These exclude one another.
  bool is_disproved(Cause cause) const {
    constexpr std::array fits = {Cause::arch_gpu_too_new, Cause::arch_gpu_too_old, Cause::arch_not_in_build};
    return holds(fits, cause) &&
           std::ranges::any_of(fits, [&](Cause other) { return proof_of(other) != nullptr; });
  }

  void consider(const Sighting& symptom, const Suspect& suspect) {
    Candidate candidate{suspect.cause,           suspect.weight, &symptom,      &suspect,
                        proof_of(suspect.cause), {symptom.line}, {symptom.clue}};
    if (symptom.clue->is_situation()) candidate.lines = account_.facts.at(symptom.clue->name).lines;
    for (const Adjustment& adjustment : suspect.adjustments) {
      if (Terms(account_, &symptom)
              .holds(adjustment.condition, adjustment.weight > 0 ? &candidate.lines : nullptr))
        candidate.weight += adjustment.weight;
    }
    if (symptom.clue->name == any_failure) candidate.proof = nullptr;
    if (const Proof* proof = candidate.proof) {
      candidate.weight = std::max(candidate.weight, proof->is_examined ? weight::least : 0) +
                         (proof->is_examined ? weight::of_examined_proof : weight::of_proof);
      candidate.lines.insert(candidate.lines.end(), proof->lines.begin(), proof->lines.end());
    }
    if (candidate.proof == nullptr && (is_disproved(suspect.cause) || holds(ruled_out_, suspect.cause)))
      return;
    if (candidate.proof == nullptr && account_.is_machine_known && text_of(suspect.cause).is_seen_by_doctor &&
        suspect.weight < weight::certain)
      candidate.weight += weight::of_clean_examination;
    // Doubts must be parsed, so they are not tried on what is too light already.
    if (candidate.weight < weight::least) return;
    if (candidate.proof == nullptr && symptom.is_loose && is_doubted(account_, suspect.cause))
      candidate.weight += weight::of_doubt;
    if (candidate.weight < weight::least) return;
    const auto same = std::ranges::find_if(candidates_, [&](const Candidate& other) {
      return other.cause == candidate.cause &&
             (candidate.cause != harmless || other.symptom->clue == symptom.clue);
    });
    if (same == candidates_.end()) {
      candidates_.push_back(std::move(candidate));
      return;
    }
    const bool is_another_symptom = !holds(same->explains, symptom.clue);
    // Prose is capped later, so it must not take the place of a message with the same cause.
    const bool are_alike = candidate.is_only_prose() == same->is_only_prose();
    const int most = std::max(candidate.weight, same->weight);
    if (are_alike ? candidate.weight > same->weight : same->is_only_prose()) std::swap(candidate, *same);
    same->weight = std::max(same->weight, std::min(most, weight::likely - 1));
    if (!is_another_symptom || candidate.symptom->is_loose) return;
    same->weight += weight::of_second_symptom;
    same->lines.push_back(candidate.lines.front());
    same->explains.insert(same->explains.end(), candidate.explains.begin(), candidate.explains.end());
  }

  // A complaint is about the effect, so it does not outweigh what a tool printed.
  void prefer_messages_to_prose() {
    int best = 0;
    for (const Candidate& any : candidates_) {
      if (!any.symptom->is_loose && !any.is_aside()) best = std::max(best, any.weight);
    }
    for (Candidate& any : candidates_) {
      const bool gives_way =
          any.is_only_prose() ? best > weight::least : best >= weight::telling && rests_on_prose(any);
      if (gives_way && any.proof == nullptr)
        any.weight = std::min(any.weight, std::min(best, weight::likely) - 1);
    }
  }

  // A situation that names no message of the text was not written with one in mind.
  bool rests_on_prose(const Candidate& candidate) const {
    const auto is_named = [&](const Sighting& message) {
      const auto names_it = [&](const std::string& any) { return asks_for(any, message.clue->name); };
      return !message.is_loose && message.clue->is_symptom() &&
             (holds(candidate.explains, message.clue) ||
              std::ranges::any_of(candidate.symptom->clue->when, names_it));
    };
    return candidate.symptom->is_loose && std::ranges::none_of(account_.sightings, is_named);
  }

  // A program that falls back on the CPU says so after the error that made it.
  void prefer_errors_to_effects() {
    const auto is_cudas_own = [](const Clue* clue) { return !clue->errors.empty(); };
    int best = 0;
    for (const Candidate& any : candidates_) {
      if (about(any.cause) != About::other && std::ranges::any_of(any.explains, is_cudas_own))
        best = std::max(best, any.weight);
    }
    for (Candidate& any : candidates_) {
      if (best > weight::least && any.proof == nullptr && std::ranges::all_of(any.explains, &Clue::is_effect))
        any.weight = std::min(any.weight, best - weight::lead - 1);
    }
  }

  // Firm facts can show a fault that no message has. Beside a symptom with another cause, only an examination
  // is trusted that far.
  void add_bare_proofs() {
    const bool has_symptom =
        std::ranges::any_of(candidates_, [](const Candidate& any) { return any.cause != harmless; });
    const bool has_other_failure = has_symptom || account_.has(any_failure);
    for (const Proof& proof : proofs_) {
      const bool counts =
          proof.is_examined ? proof.finding.severity == Severity::error : proof.is_firm && !has_symptom;
      if (counts && std::ranges::count(candidates_, proof.finding.cause, &Candidate::cause) == 0)
        candidates_.push_back({.cause = proof.finding.cause,
                               .weight = proof.is_examined && has_other_failure
                                             ? weight::likely - weight::lead
                                             : weight::likely,
                               .proof = &proof,
                               .lines = proof.lines});
    }
  }

  // The file that has the kernel which the driver names tells why it failed, whatever the error was.
  void prefer_proof_of_kernel() {
    const auto has_it = [&](const Candidate& any) {
      return any.proof != nullptr && any.proof->is_examined && has_kernel(account_, *any.proof);
    };
    if (std::ranges::none_of(candidates_, has_it)) return;
    std::erase_if(candidates_,
                  [&](const Candidate& any) { return !has_it(any) && stops_kernels(any.cause); });
    for (Candidate& candidate : candidates_) {
      if (has_it(candidate)) candidate.weight = weight::of_failing_kernel;
    }
  }

  // A program that went on, and stopped at an everyday exception, may have had no need of what came before.
  void doubt_what_was_survived() {
    uint64_t last_exception = 0;
    for (const Sighting& sighting : account_.sightings) {
      const std::string line = lower(sighting.line.text);
      const auto mentions = [&](const char* word) { return contains(line, word); };
      if (sighting.clue->name == "everyday-exception" &&
          std::ranges::none_of(std::array{"cuda", "gpu", "device", "nv", "torch", "lib", "capab"}, mentions))
        last_exception = std::max(last_exception, sighting.line.number);
    }
    for (const Sighting& sighting : account_.sightings) {
      if (sighting.clue->is_symptom() && !sighting.is_loose && sighting.line.source == "line" &&
          sighting.line.number >= last_exception)
        return;
    }
    if (last_exception == 0) return;
    // One that someone asks about is in another's code, and they have their reasons to blame the GPU.
    const bool is_asked_about = account_.has("bug-form") || account_.has("first-person");
    std::erase_if(candidates_, [&](const Candidate& any) {
      return any.symptom == nullptr || (any.weight < weight::likely - weight::lead && !is_asked_about);
    });
    for (Candidate& candidate : candidates_)
      candidate.was_survived = candidate.weight != weight::of_failing_kernel;
  }

  // A job that came to a good end, and that nobody complains of, did without what it only grumbled about.
  void drop_what_was_outlived() {
    if (!account_.has("finished") || account_.has("hard-failure") || account_.has("first-person")) return;
    const uint64_t end = account_.facts.at("finished").lines.front().number;
    std::erase_if(candidates_, [&](const Candidate& any) {
      return any.weight < weight::likely && any.proof == nullptr && !any.is_aside() &&
             any.symptom->line.number < end;
    });
  }

  // Whoever asks whether a warning matters uses the words of a complaint, and has none.
  void drop_what_is_only_feared() {
    if (!account_.has("asks-if-it-matters") || account_.has("hard-failure")) return;
    std::erase_if(candidates_, [](const Candidate& any) {
      return any.weight < weight::likely - weight::lead && any.proof == nullptr && any.symptom->is_loose &&
             !any.is_aside();
    });
  }

  // A likely cause stands beside another only if it explains something else, or is about as heavy. Weaker
  // ones are shown only while nothing is likely.
  std::vector<Candidate> choose() const {
    constexpr int widest_gap = 30;
    std::vector<const Candidate*> chosen;
    for (const Candidate& candidate : candidates_) {
      const auto outweighs_it = [&](const Candidate* other) {
        const int gap = other->weight - candidate.weight;
        if (other->cause == harmless && candidate.is_guess()) return true;
        if (other->cause == harmless || candidate.cause == harmless) return other->is_rival_of(candidate);
        // The others' fixes would undo its own.
        if (other->cause == Cause::device_wrong_vendor && other->weight >= weight::likely) return true;
        if (other->cause == own_bug)
          return candidate.weight < weight::likely || other->is_rival_of(candidate);
        if (other->weight < weight::likely)
          return gap > (other->is_rival_of(candidate) ? widest_gap : weight::lead);
        return gap >= weight::lead && (other->is_rival_of(candidate) || candidate.weight < weight::likely);
      };
      if (chosen.size() < most_shown && std::ranges::none_of(chosen, outweighs_it))
        chosen.push_back(&candidate);
    }
    std::stable_partition(chosen.begin(), chosen.end(),
                          [](const Candidate* candidate) { return !candidate->is_aside(); });
    std::vector<Candidate> copies;
    copies.reserve(chosen.size());
    for (const Candidate* candidate : chosen) copies.push_back(*candidate);
    return copies;
  }

  // "GPU Shutdown Temp : 92 C" has the words of a complaint, and nobody makes one.
  bool is_field_of_listing(const Sighting& symptom) const {
    const std::string& line = symptom.line.text;
    return symptom.is_loose && !symptom.clue->is_situation() && !account_.has("first-person") &&
           !account_.has("hard-failure") && (contains(line, " : ") || contains(line, " => "));
  }

  const Account& account_;
  const std::vector<Proof>& proofs_;
  const std::vector<Cause>& ruled_out_;
  std::vector<Candidate> candidates_;
};

}  // namespace

bool has_kernel(const Account& account, const Proof& proof) {
  return std::ranges::any_of(account.values("kernel"),
                             [&](const std::string& kernel) { return holds(proof.finding.kernels, kernel); });
}

bool is_doubted(const Account& account, Cause cause) {
  const Terms terms(account, nullptr);
  return std::ranges::any_of(text_of(cause).doubts, [&](const std::string& any) { return terms.holds(any); });
}

bool is_lifted(const Account& account, const Sighting& symptom) {
  const Terms terms(account, &symptom);
  return std::ranges::any_of(symptom.clue->unless, [&](const std::string& any) { return terms.holds(any); });
}

std::vector<Candidate> weigh_causes(const Account& account, const std::vector<Proof>& proofs,
                                    const std::vector<Cause>& ruled_out) {
  return Weigher(account, proofs, ruled_out).run();
}

}  // namespace gpuwhy
