#include <algorithm>
#include <array>
#include <map>

#include "base/demangle.h"
#include "base/format.h"
#include "base/phrases.h"
#include "knowledge/cuda_errors.h"
#include "report/check_report.h"
#include "report/support_text.h"

namespace gpuwhy {
namespace {

struct Look {
  const char* words;
  Colour colour;
};

Look look_of(Verdict verdict) {
  constexpr std::array<Look, 5> looks = {{{"- no GPU code", Colour::bold},
                                          {"✓ runs", Colour::green},
                                          {"! at risk", Colour::yellow},
                                          {"? unknown", Colour::yellow},
                                          {"✗ fails", Colour::red}}};
  return looks.at(static_cast<size_t>(verdict));
}

Colour colour_of(Severity severity) {
  return severity == Severity::error ? Colour::red
                                     : (severity == Severity::warning ? Colour::yellow : Colour::cyan);
}

std::string shortened(std::string name) {
  constexpr size_t longest = 150;
  if (name.size() > longest) name.replace(longest - 3, std::string::npos, "...");
  return name;
}

// One result, standing for the like GPUs of one machine.
struct Entry {
  const Judgement* judgement;
  size_t gpu_count = 1;
};

std::vector<Entry> entries_of(const std::vector<Judgement>& results) {
  std::vector<Entry> entries;
  for (const Judgement& result : results) {
    const Judgement* last = entries.empty() ? nullptr : entries.back().judgement;
    const bool repeats = last != nullptr && last->path == result.path && last->gpu && result.gpu &&
                         last->gpu->label() == result.gpu->label() &&
                         last->gpu->ordinal != result.gpu->ordinal;
    if (repeats) {
      ++entries.back().gpu_count;
    } else {
      entries.push_back({&result});
    }
  }
  return entries;
}

class CheckWriter {
 public:
  CheckWriter(const CheckReport& report, Terminal& out)
      : report_(report), out_(out), entries_(entries_of(report.results)) {
    const auto other_path = [&](const Judgement& result) {
      return result.path != report.results.front().path;
    };
    names_files_ = report.files_without_gpu_code > 0 || std::ranges::any_of(report.results, other_path);
  }

  void write() {
    if (entries_.size() == 1 && !names_files_) {
      write_in_full(entries_.front());
      return;
    }
    write_overview();
    std::ranges::stable_sort(entries_, std::greater(),
                             [](const Entry& entry) { return entry.judgement->verdict; });
    bool is_after_list_line = false;
    for (const Entry& entry : entries_) {
      const bool is_brief = fits_one_line(*entry.judgement);
      if (!is_brief || !is_after_list_line) out_.line();
      is_brief ? write_in_brief(entry) : write_in_full(entry);
      is_after_list_line = is_brief;
    }
    write_reason_for_no_verdict();
  }

 private:
  static bool lacks_only_a_gpu(const Judgement& result) {
    return !result.support.empty() && std::ranges::all_of(result.findings, [](const Finding& finding) {
      return finding.severity == Severity::note;
    });
  }

  bool fits_one_line(const Judgement& result) const {
    return result.verdict <= Verdict::runs || (lacks_only_a_gpu(result) && entries_.size() > 1);
  }

  void write_overview() {
    std::map<Verdict, size_t, std::greater<>> counts;
    for (const Judgement& result : report_.results) ++counts[result.verdict];
    if (report_.files_without_gpu_code > 0) counts[Verdict::no_gpu_code] += report_.files_without_gpu_code;
    std::vector<std::string> parts;
    for (const auto& [verdict, count] : counts)
      parts.push_back(formatted("{} {}", with_commas(count), name_of(verdict)));
    out_.add(look_of(report_.verdict()).words, look_of(report_.verdict()).colour);
    out_.line(parts.empty() ? ": found no program, library or GPU code" : " overall (" + join(parts) + ")");
  }

  void write_headline(const Entry& entry) {
    const Judgement& result = *entry.judgement;
    out_.add(look_of(result.verdict).words, look_of(result.verdict).colour);
    if (result.gpu && result.verdict != Verdict::no_gpu_code) {
      out_.add(formatted(" on {}{}", entry.gpu_count > 1 ? formatted("{} × ", entry.gpu_count) : "",
                         result.gpu->label()));
      if (result.driver) out_.add(", " + result.driver->label());
    }
    if (names_files_) out_.add(": ").add(result.path, Colour::bold);
  }

  void write_in_brief(const Entry& entry) {
    const Judgement& result = *entry.judgement;
    write_headline(entry);
    std::vector<std::string> remarks;
    if (!result.support.empty()) remarks.push_back("built for " + support_in_brief(result));
    if (std::ranges::count(result.findings, "arch.jit", &Finding::id) > 0) remarks.emplace_back("by JIT");
    if (result.oldest_driver && !result.driver)
      remarks.push_back("driver " + result.oldest_driver->text() + " or newer");
    if (result.load) remarks.push_back(describe_load(*result.load));
    out_.line(remarks.empty() ? "" : " (" + join(remarks, "; ") + ")", Colour::dim);
  }

  void write_reason_for_no_verdict() {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return fits_one_line(*entry.judgement) && !entry.judgement->support.empty();
    });
    if (found != entries_.end()) write_finding(found->judgement->findings.front(), 0);
  }

  static std::string describe_load(const LoadComparison& load) {
    return formatted("the driver loaded {} of {}{}", with_commas(load.loaded), count_of(load.tried, "unit"),
                     load.disagreements.empty() ? ", as predicted" : "");
  }

  static std::string describe_contents(const Judgement& result) {
    std::string text = result.kernel_count == 0
                           ? "no kernels of its own"
                           : formatted("{} in {}", count_of(result.kernel_count, "kernel"),
                                       count_of(result.units.judged, "unit"));
    if (result.units.native == result.units.judged && result.kernel_count > 0)
      text += ", with machine code for this GPU";
    if (result.oldest_driver && !result.driver)
      text += formatted("; needs driver {} or newer", result.oldest_driver->text());
    return text;
  }

  void write_in_full(const Entry& entry) {
    const Judgement& result = *entry.judgement;
    write_headline(entry);
    if (result.verdict == Verdict::no_gpu_code && !names_files_)
      out_.add(" in this file; the libraries that it loads may have some, so check those too");
    if (lacks_only_a_gpu(result)) out_.add("; it is built for " + support_in_brief(result));
    out_.line();
    if (result.gpu && (result.verdict == Verdict::runs || result.verdict == Verdict::at_risk))
      out_.line("  " + describe_contents(result));
    if (result.load) out_.line("  " + describe_load(*result.load));
    if (!result.support.empty()) {
      out_.line();
      write_support_range(result, out_);
    }
    for (const Finding& finding : result.findings) write_finding(finding, result.kernel_count);
  }

  void write_field(std::string_view label, std::string_view text) {
    out_.add(formatted("  {:<8}", label), label == "fix" || label == "or" ? Colour::green : Colour::dim)
        .line(text);
  }

  template <typename Show>
  void write_list(std::string_view label, const std::vector<std::string>& items, size_t most, Show show) {
    const size_t shown = items.size() <= most + 1 ? items.size() : most;
    for (size_t index = 0; index < shown; ++index) write_field(index == 0 ? label : "", show(items[index]));
    if (shown < items.size())
      write_field("", formatted("and {} more (--json has all)", with_commas(items.size() - shown)));
  }

  void write_finding(const Finding& finding, size_t kernel_count) {
    out_.line();
    out_.add(formatted("{}[{}]", name_of(finding.severity), finding.id), colour_of(finding.severity))
        .add(": ")
        .add(finding.message);
    const bool is_hedged = finding.confidence != Confidence::certain && finding.severity != Severity::note;
    out_.line(is_hedged ? formatted(" ({})", name_of(finding.confidence)) : "", Colour::dim);
    if (finding.severity != Severity::note) {
      write_list(finding.kernels.size() == 1 ? "kernel" : "kernels", finding.kernels, 4,
                 [](const std::string& name) { return shortened(demangle(name)); });
      // Where every kernel is affected, naming the units adds nothing.
      if (report_.lists_everything || finding.kernels.size() < kernel_count || finding.kernels.empty()) {
        write_list("in", finding.units, report_.lists_everything ? finding.units.size() : 3, std::identity());
      }
    }
    for (const Evidence& evidence : finding.evidence) write_field(evidence.label, evidence.text);
    if (finding.cuda_error != 0) write_field("shows", "as " + describe_cuda_error(finding.cuda_error));
    for (const std::string& fix : finding.fixes)
      write_field(&fix == finding.fixes.data() ? "fix" : "or", fix);
  }

  const CheckReport& report_;
  Terminal& out_;
  std::vector<Entry> entries_;
  bool names_files_ = false;
};

}  // namespace

Verdict CheckReport::verdict() const {
  Verdict worst = Verdict::no_gpu_code;
  for (const Judgement& result : results) worst = std::max(worst, result.verdict);
  return worst;
}

void write_check_text(const CheckReport& report, Terminal& out) { CheckWriter(report, out).write(); }

}  // namespace gpuwhy
