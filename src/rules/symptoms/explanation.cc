#include "rules/symptoms/explanation.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/text.h"
#include "rules/symptoms/catalogue_fixes.h"
#include "rules/symptoms/cures.h"
#include "rules/symptoms/repeats.h"
#include "rules/symptoms/unrecognised.h"

namespace gpuwhy {
namespace {

constexpr std::array<std::string_view, 3> signs_of_health = {"gpu-in-use", "cuda-works", "gpu-answers"};
constexpr std::array<std::string_view, 6> signs_of_trouble = {
    any_failure, "hard-failure", "health-is-in-doubt", "doubtful-word", "prose", "stray-line"};

class Explainer {
 public:
  Explainer(const Account& account, const std::vector<Proof>& proofs, std::vector<Candidate> chosen)
      : account_(account), proofs_(proofs), chosen_(std::move(chosen)) {}

  Explanation run() const {
    Explanation explanation{.facts = summary()};
    for (const Candidate& candidate : chosen_) add(finding_of(candidate), explanation.findings);
    conclude(explanation);
    return explanation;
  }

 private:
  // Harmless notices with one meaning are one note.
  static void add(Finding finding, std::vector<Finding>& findings) {
    const auto same = std::ranges::find(findings, finding.message, &Finding::message);
    if (finding.cause != harmless || same == findings.end())
      findings.push_back(std::move(finding));
    else
      std::ranges::move(finding.evidence, std::back_inserter(same->evidence));
  }

  Confidence confidence_of(const Candidate& candidate) const {
    if (candidate.was_survived) return Confidence::possible;
    const Proof* proof = candidate.proof;
    if (proof != nullptr && proof->is_examined) {
      if (has_kernel(account_, *proof)) return Confidence::certain;
      if (candidate.symptom == nullptr)
        return candidate.weight < weight::likely ? Confidence::possible
                                                 : std::min(proof->finding.confidence, Confidence::likely);
      return std::max(proof->finding.confidence, Confidence::likely);
    }
    const bool has_rival =
        std::ranges::any_of(chosen_, [&](const Candidate& other) { return candidate.is_rival_of(other); });
    if (candidate.weight < weight::likely || has_rival) return Confidence::possible;
    const bool names_itself = candidate.suspect != nullptr && candidate.suspect->weight >= weight::certain &&
                              std::ranges::count_if(candidate.symptom->clue->suspects, &Suspect::weight) == 1;
    // One message may be only an effect of another, or someone's account of it.
    const bool stands_alone = std::ranges::none_of(chosen_, [&](const Candidate& other) {
      return other.cause != candidate.cause && other.weight + weight::lead > candidate.weight;
    });
    return names_itself && stands_alone && candidate.weight >= weight::certain ? Confidence::certain
                                                                               : Confidence::likely;
  }

  // A guess may go before the causes of a known message, and that still shows a failure.
  bool only_guesses() const {
    return chosen_.front().is_guess() && std::ranges::all_of(chosen_, [](const Candidate& any) {
             return any.is_guess() || any.is_aside() || any.symptom->is_loose;
           });
  }

  Severity severity_of(const Candidate& candidate, Confidence confidence) const {
    if (candidate.is_aside()) return Severity::note;
    const bool leads = &candidate == &chosen_.front() && !only_guesses();
    return leads || confidence != Confidence::possible ? Severity::error : Severity::warning;
  }

  static void add_lines(const Candidate& candidate, Finding& finding) {
    constexpr size_t most = 5;
    std::vector<Evidence> shown;
    for (const LogLine& line : candidate.lines) {
      const std::string label = line.label();
      const auto is_same = [&](const Evidence& other) {
        return other.text == line.text || (line.source == "line" && other.label == label);
      };
      if (shown.size() < most && std::ranges::none_of(shown, is_same)) shown.push_back({label, line.text});
    }
    finding.evidence.insert(finding.evidence.begin(), shown.begin(), shown.end());
  }

  void word_from_catalogue(const Candidate& candidate, Finding& finding) const {
    Suspect suspect = candidate.suspect != nullptr ? *candidate.suspect : Suspect{candidate.cause};
    const Terms terms(account_, candidate.symptom);
    const CauseText& text = text_of(candidate.cause);
    suspect.says.insert(suspect.says.end(), text.says.begin(), text.says.end());
    if (finding.message.empty()) finding.message = catalogue_message(suspect.says, candidate.cause, terms);
    std::ranges::move(catalogue_asides(suspect, terms), std::back_inserter(finding.evidence));
    finding.fixes = fixes_of(candidate, std::move(suspect), std::move(finding.fixes));
    drop_repeated_advice(finding.fixes);
  }

  Fixes fixes_of(const Candidate& candidate, Suspect suspect, Fixes of_rule) const {
    const Terms terms(account_, candidate.symptom);
    // A rule that has read the real files needs no help.
    const bool is_examined = candidate.proof != nullptr && candidate.proof->is_examined;
    if (!is_examined) {
      Fixes tailored = tailored_fixes(candidate.cause, candidate.suspect, candidate.symptom, account_);
      if (!tailored.empty()) return tailored;
    }
    if (!candidate.is_aside() && of_rule.empty()) return catalogue_fixes(suspect, account_, terms);
    if (!candidate.is_aside() && (is_examined || about(candidate.cause) != About::code)) return of_rule;
    // The rule has spoken, so only what it cannot know is added.
    if (suspect.fixes.empty()) suspect.fixes = text_of(candidate.cause).steps;
    std::erase_if(suspect.fixes,
                  [](const FixTemplate& any) { return any.steps.front().first == FixTemplate::Verb::by; });
    std::ranges::move(fill_fixes(suspect.fixes, account_, terms), std::back_inserter(of_rule));
    return of_rule;
  }

  // The output shows the error, which need not be the one that the rules foresee. The driver's log has
  // several.
  static int error_of(const Candidate& candidate) {
    const int foreseen = candidate.proof != nullptr ? candidate.proof->finding.cuda_error : 0;
    if (candidate.symptom == nullptr || (candidate.symptom->line.source != "line" && foreseen != 0))
      return foreseen;
    const auto numbered =
        std::ranges::find_if(candidate.explains, [](const Clue* clue) { return !clue->errors.empty(); });
    return numbered != candidate.explains.end() ? (*numbered)->errors.front() : 0;
  }

  // Of all that lack code, those that the driver says were wanted.
  void name_kernels(const Candidate& candidate, Finding& finding) const {
    const bool is_in_other_file = !finding.kernels.empty() && !has_kernel(account_, *candidate.proof);
    if (account_.has("kernel") && stops_kernels(finding.cause) && !is_in_other_file)
      finding.kernels = account_.values("kernel");
  }

  Finding finding_of(const Candidate& candidate) const {
    Finding finding =
        candidate.proof != nullptr ? candidate.proof->finding : Finding{.cause = candidate.cause};
    word_from_catalogue(candidate, finding);
    for (Fix& fix : finding.fixes) annotate_install(account_, fix);
    if (candidate.cause == own_bug)
      finding.message.insert(
          0, is_sure_of_bug(candidate) ? "not a compatibility problem: " : "perhaps the program's own bug: ");

    // The run has settled what the file left open.
    if (candidate.proof != nullptr && candidate.proof->is_examined && has_kernel(account_, *candidate.proof))
      std::erase_if(finding.evidence, [](const Evidence& any) { return any.label == "doubt"; });
    finding.cuda_error = error_of(candidate);
    name_kernels(candidate, finding);
    finding.confidence = confidence_of(candidate);
    finding.severity = severity_of(candidate, finding.confidence);
    if (candidate.only_resembles)
      finding.evidence.push_back({"doubt", "the text only resembles reports that had this cause"});
    add_lines(candidate, finding);
    return finding;
  }

  std::vector<Evidence> summary() const {
    constexpr std::array<std::pair<const char*, const char*>, 9> shown = {{{"gpu", "gpus"},
                                                                           {"amd_gpu", "gfx"},
                                                                           {"driver", "driver"},
                                                                           {"driver_cuda", "driver_cuda"},
                                                                           {"built_with", "built_cuda"},
                                                                           {"toolkit", "toolkit"},
                                                                           {"targets", "targets"},
                                                                           {"container", "container"},
                                                                           {"wsl", "wsl"}}};
    std::vector<Evidence> facts;
    for (const auto& [label, name] : shown) {
      const bool is_flag = holds(std::array<std::string_view, 2>{"container", "wsl"}, name);
      if (account_.has(name)) facts.push_back({label, is_flag ? "yes" : account_.value(name)});
    }
    return facts;
  }

  // What came with another GPU or driver, or with a build that does not suit, may be theirs.
  bool is_sure_of_bug(const Candidate& candidate) const {
    return candidate.cause == own_bug && candidate.weight >= weight::likely &&
           !candidate.symptom->clue->is_situation() && !account_.has("bug-is-in-doubt");
  }

  const Sighting* first_sign_of_trouble() const {
    for (const std::string_view name : signs_of_trouble) {
      for (const Sighting& sighting : account_.sightings) {
        // A message that is known is no prose, though it reads like it.
        const auto lifts_it = [&](const Sighting& other) {
          return (name == "prose" || name == "stray-line") && other.line == sighting.line &&
                 ((other.clue->is_symptom() && !other.is_loose) || &other == &sighting) &&
                 is_lifted(account_, other);
        };
        if (sighting.clue->name == name && std::ranges::none_of(account_.sightings, lifts_it))
          return &sighting;
      }
    }
    return nullptr;
  }

  // One whose suspects were all too weak, or that only may be the program's own bug.
  bool has_unexplained_symptom() const {
    return std::ranges::any_of(account_.sightings, [&](const Sighting& any) {
      const auto is_harmless = [&](const Candidate& other) {
        return other.cause == harmless && holds(other.explains, any.clue);
      };
      const bool has_own_weight =
          std::ranges::any_of(any.clue->suspects, [](const Suspect& suspect) { return suspect.weight > 0; });
      return has_own_weight && !any.is_loose && !any.clue->is_excuse &&
             std::ranges::none_of(chosen_, is_harmless) && !is_lifted(account_, any);
    });
  }

  void conclude(Explanation& explanation) const {
    if (!chosen_.empty() && !chosen_.front().is_aside()) {
      explanation.verdict = Verdict::fails;
      const Candidate& first = chosen_.front();
      if (explanation.findings.front().confidence == Confidence::possible && first.symptom != nullptr)
        explanation.settled_by =
            first.symptom->clue->settled_by.empty() ? "gpuwhy doctor" : first.symptom->clue->settled_by;
      if (account_.is_machine_known && explanation.settled_by == "gpuwhy doctor")
        explanation.settled_by = "gpuwhy run -- YOUR COMMAND";
      if (only_guesses()) {
        explanation.verdict = Verdict::unknown;
        explanation.findings.push_back(unrecognised_finding(account_, failing_line(account_)));
      }
      return;
    }
    const bool has_bug =
        std::ranges::any_of(chosen_, [&](const Candidate& any) { return is_sure_of_bug(any); });
    // That the machine is in order does not answer someone who has a complaint, in whatever words.
    const bool shows_health =
        std::ranges::any_of(signs_of_health, [&](std::string_view name) { return account_.has(name); });
    const Sighting* trouble = first_sign_of_trouble();
    const auto doubt = std::ranges::find_if(proofs_, [](const Proof& any) {
      return !any.is_examined && about(any.finding.cause) != About::code;
    });
    const bool is_healthy =
        shows_health && trouble == nullptr && !has_unexplained_symptom() && doubt == proofs_.end();
    explanation.verdict = has_bug || is_healthy ? Verdict::runs : Verdict::unknown;
    if (explanation.verdict == Verdict::runs) return;
    Finding finding = unrecognised_finding(account_, failing_line(account_));
    // Such a line only keeps a good report from being green.
    if (trouble != nullptr && trouble->clue->name == "stray-line" && !shows_health) trouble = nullptr;
    if (finding.evidence.empty() && trouble != nullptr) add_lines({.lines = {trouble->line}}, finding);
    if (has_unexplained_symptom()) {
      finding.message = "it shows a failure, and too little to tell the cause";
    } else if (doubt != proofs_.end()) {
      finding.message =
          formatted("it shows no failure, but its facts point to {}", name_of(doubt->finding.cause));
      finding.fixes.insert(finding.fixes.begin(), command({"gpuwhy", "doctor"}));
    } else if (trouble == nullptr) {
      finding.message += ", and no sign that the GPU works";
    }
    explanation.findings.push_back(std::move(finding));
  }

  const Account& account_;
  const std::vector<Proof>& proofs_;
  std::vector<Candidate> chosen_;
};

}  // namespace

Explanation explain_account(const Account& account, const std::vector<Proof>& proofs,
                            std::vector<Candidate> chosen) {
  return Explainer(account, proofs, std::move(chosen)).run();
}

void recast_for_failed_run(Explanation& explanation) {
  if (contains(explanation.settled_by, "gpuwhy run")) explanation.settled_by.clear();
  for (Finding& finding : explanation.findings) {
    if (!std::ranges::all_of(finding.fixes, &Fix::asks_to_watch))
      std::erase_if(finding.fixes, std::mem_fn(&Fix::asks_to_watch));
  }
  if (explanation.verdict == Verdict::fails ||
      std::ranges::count(explanation.findings, own_bug, &Finding::cause) > 0)
    return;
  const auto unknown = std::ranges::find(explanation.findings, Cause::log_unrecognised, &Finding::cause);
  if (unknown != explanation.findings.end() && holds_layer(*unknown)) return;
  explanation = {
      .findings = {{.cause = Cause::log_unrecognised,
                    .severity = Severity::note,
                    .message = "it failed, but neither its output nor what it loaded points at the GPU",
                    .leaves_verdict_open = true}}};
}

}  // namespace gpuwhy
