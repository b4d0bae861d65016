#include "rules/symptoms/explanation.h"

#include <algorithm>

#include "base/file.h"
#include "base/file_tree.h"
#include "base/format.h"
#include "base/phrases.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/status_line.h"
#include "engine/case_reader.h"
#include "logs/log_file.h"
#include "machine/snapshot.h"
#include "probe/examine.h"
#include "report/entry_report.h"
#include "report/explain_report.h"

namespace gpuwhy {
namespace {

// A file's name has fewer words, or an extension.
bool is_sentence(std::string_view input) {
  constexpr size_t fewest_words = 5;
  const std::vector<std::string_view> words = words_of(input);
  if (words.size() < fewest_words) return false;
  const std::string_view extension = file_name(words.back()).substr(file_stem(words.back()).size());
  return extension.size() < 2 || !is_letter(extension[1]);
}

// In place of a file's name, people also give the message itself.
Result<std::vector<Sighting>> read_input(const std::vector<std::string>& words) {
  if (words.size() > 1 && open_disk_tree()->find(words.front()).is_file()) return scan_files(words);
  const std::string input = join(words, " ");
  if (input == "-" && is_terminal(Stream::input))
    complain(runs_on_windows() ? "paste the text, and end it with Ctrl-Z and Enter"
                               : "paste the text, and end it with Ctrl-D");
  Result<std::vector<Sighting>> from_file = scan_file(input);
  if (from_file) return from_file;
  if (input != "-" && !open_disk_tree()->find(input).is_file()) {
    std::vector<Sighting> sightings = scan_text(input);
    if (is_sentence(input) || std::ranges::any_of(sightings, [](const Sighting& any) {
          return (any.clue->is_symptom() && !any.is_loose) || any.values.contains("error_number");
        }))
      return sightings;
  }
  const std::string_view nearest = nearest_entry(input);
  if (!nearest.empty())
    return failure(formatted("there is no file or entry '{}'; did you mean {}?", input, nearest));
  if (parse_decimal(input))
    return failure(formatted("there is no file {0}, and no CUDA error has the number {0}", input));
  return failure(formatted("cannot read {}: {}", input == "-" ? "standard input" : input, from_file.error()));
}

Case case_here(const std::vector<Sighting>& sightings, double timeout_seconds) {
  constexpr size_t most_files = 12;
  const HelperSetup helper = helper_setup({}, timeout_seconds);
  Machine machine;
  {
    StatusLine status;
    status.begin("examining the machine");
    machine = examine_machine({helper, Examination::Depth::quick});
  }
  Case failure = case_of_failure({take_account(sightings, &machine)});
  std::vector<std::string> files = failure.symptoms->account.values("file");
  files.resize(std::min(files.size(), most_files));
  add_subjects(files, helper, failure);
  return failure;
}

}  // namespace

ExitStatus run_explain(const ExplainOptions& options) {
  const std::string typed = join(options.inputs, " ");
  std::optional<Entry> entry = open_file(typed) ? std::nullopt : find_entry(typed);
  if (options.lists) entry = entry_of_every_cause();
  if (entry && !options.is_here && options.machine.empty()) {
    options.as_json ? print(entry_json(*entry)) : print_text([&](Terminal& out) {
      options.lists ? write_cause_list(out) : write_entry(*entry, out);
    });
    return ExitStatus::ok;
  }
  if (entry && entry->error == nullptr)
    return wrong_usage("--here and --machine go with a log or a CUDA error", options.as_json);
  const Result<Machine> snapshot = options.machine.empty() ? Machine() : load_snapshot(options.machine);
  if (!snapshot) return refuse(snapshot.error(), true, options.as_json);
  const Result<std::vector<Sighting>> sightings =
      entry ? scan_text(entry->error->name) : read_input(options.inputs);
  if (!sightings) return refuse(sightings.error(), true, options.as_json);

  const Machine* known = options.machine.empty() ? nullptr : &*snapshot;
  const Explanation explanation = judge(options.is_here ? case_here(*sightings, options.timeout_seconds)
                                                        : case_of_failure({take_account(*sightings, known)}))
                                      .explanation;
  options.as_json ? print(explanation_json(explanation))
                  : print_text([&](Terminal& out) { write_explanation(explanation, out); });
  return exit_status_for(explanation.verdict, false);
}

}  // namespace gpuwhy
