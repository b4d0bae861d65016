#include "rules/support.h"

#include <algorithm>

#include "knowledge/drivers.h"
#include "rules/fates.h"

namespace gpuwhy {
namespace {

Support support_under(const Conditions& conditions, const Program& program, const Intent& intent) {
  const std::vector<Fate> fates = predict_fates(program, conditions);
  const std::vector<Excuse> excuses = intent.excuses(fates, conditions.gpu);
  Support support;
  bool core_loads = false;
  for (const size_t index : intent.judged_units()) {
    const Fate& fate = fates[index];
    if (fate.uses_image() && (intent.is_core(index) || !intent.is_dispatching())) {
      core_loads = true;
      support.by_jit = support.by_jit || fate.outcome == Outcome::jit;
    }
    if (fate.outcome == Outcome::undecided) support.verdict = std::max(support.verdict, Verdict::unknown);
    if (!fate.is_refused()) continue;
    const Severity severity = intent.severity_of(excuses[index]);
    if (severity != Severity::note)
      support.verdict =
          std::max(support.verdict, severity == Severity::error ? Verdict::fails : Verdict::at_risk);
  }
  if (intent.predates_gpu(fates)) support.verdict = std::max(support.verdict, Verdict::at_risk);
  support.in_part = support.verdict == Verdict::fails && core_loads;
  if (driver_is_too_old_to_start(program, conditions)) support.verdict = Verdict::fails;
  return support;
}

}  // namespace

std::optional<Driver> last_driver_for(Capability gpu) {
  const Architecture* architecture = find_architecture(gpu);
  if (architecture == nullptr || !architecture->last_driver_branch) return std::nullopt;
  return Driver{architecture->last_driver_branch, branch_of(*architecture->last_driver_branch).cuda};
}

Support support_on(Capability gpu, const Program& program, const Intent& intent, const JitSettings& jit) {
  const std::optional<Driver> last = last_driver_for(gpu);
  Support best = support_under({gpu, last, jit}, program, intent);
  best.architecture = find_architecture(gpu);
  if (best.verdict > Verdict::at_risk || best.architecture == nullptr || best.architecture->is_tegra)
    return best;

  const auto oldest = std::ranges::partition_point(driver_branches(), [&](const DriverBranch& branch) {
    if (branch.cuda < best.architecture->first_toolkit) return true;
    return support_under({gpu, Driver{std::nullopt, branch.cuda}, jit}, program, intent).verdict >
           best.verdict;
  });
  if (oldest != driver_branches().end()) best.oldest_driver = oldest->first_release(program.for_windows);
  return best;
}

std::vector<Support> support_range(const Program& program, const Intent& intent, const JitSettings& jit) {
  std::vector<Support> range;
  for (const Architecture& architecture : architectures()) {
    const bool suits_host = !architecture.is_tegra || program.cpu.empty() || program.cpu == "aarch64";
    if (!architecture.cards.empty() && suits_host)
      range.push_back(support_on(architecture.capability, program, intent, jit));
  }
  return range;
}

}  // namespace gpuwhy
