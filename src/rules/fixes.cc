#include "rules/fixes.h"

#include <algorithm>

#include "base/escape.h"
#include "base/format.h"
#include "base/phrases.h"
#include "base/text.h"
#include "knowledge/architectures.h"
#include "knowledge/drivers.h"
#include "knowledge/projects.h"
#include "rules/targets.h"

namespace gpuwhy {
namespace {

std::optional<Version> newest_toolkit_in(const Program& program) {
  std::optional<Version> newest;
  for (const Unit& unit : program.units) {
    for (const Image& image : unit.images) newest = std::max(newest, toolkit_of(image));
  }
  return newest;
}

// The toolkits that can build for every GPU wanted, and whose programs the driver can start.
struct ToolkitRange {
  Version first;
  std::optional<Version> last;

  bool is_empty() const { return last && *last < first; }
  bool has(const Version& toolkit) const { return toolkit >= first && toolkit <= last.value_or(toolkit); }
  std::string text() const {
    if (last == first) return "CUDA " + first.text();
    return last ? formatted("CUDA {} to {}", first.text(), last->text())
                : formatted("CUDA {} or newer", first.text());
  }
};

ToolkitRange toolkits_for(const std::vector<Capability>& gpus, const std::optional<Driver>& driver) {
  ToolkitRange range;
  const auto end_at = [&](const Version& last) { range.last = std::min(last, range.last.value_or(last)); };
  for (const Capability gpu : gpus) {
    const Architecture* architecture = find_architecture(gpu);
    if (architecture == nullptr) continue;
    range.first = std::max(range.first, architecture->first_toolkit);
    if (architecture->last_toolkit) end_at(*architecture->last_toolkit);
  }
  if (!driver || driver->may_support_more) return range;
  const Version last = newest_toolkit_started_by(driver->cuda);
  if (last >= range.first && last < driver_branches().back().cuda) end_at(last);
  return range;
}

// One build for all the GPUs, where one toolkit knows them all.
std::vector<Capability> gpus_to_build_for(const Situation& situation) {
  const bool is_one_target =
      situation.program.format == FileFormat::cubin || situation.program.format == FileFormat::ptx;
  if (is_one_target || toolkits_for(situation.wanted, std::nullopt).is_empty())
    return {situation.gpu.capability};
  return situation.wanted;
}

// Says nothing where the toolkit that built the file can build for this GPU too.
std::string toolkit_advice(const Situation& situation, const ToolkitRange& range) {
  if (find_architecture(situation.gpu.capability) == nullptr) return ", using a toolkit that knows this GPU";
  const std::optional<Version> used = newest_toolkit_in(situation.program);
  if (!used) return ", using " + range.text();
  return range.has(*used) ? "" : formatted(", using {} (it was built with {})", range.text(), used->text());
}

std::string spelt_out(const std::vector<Capability>& gpus, std::string_view pattern,
                      std::string_view separator) {
  std::vector<std::string> words;
  words.reserve(gpus.size());
  for (const Capability gpu : gpus)
    words.push_back(
        replace_all(replace_all(pattern, "{number}", std::to_string(gpu.number)), "{dotted}", gpu.dotted()));
  return join(words, separator);
}

bool can_be_rebuilt(const std::vector<ProjectFix>& fixes) {
  return fixes.empty() || std::ranges::any_of(fixes, &ProjectFix::rebuilds);
}

}  // namespace

std::vector<std::string> rebuild_fixes(const Situation& situation) {
  const Program& program = situation.program;
  const Capability gpu = situation.gpu.capability;
  const std::vector<Capability> gpus = gpus_to_build_for(situation);
  const ToolkitRange toolkits = toolkits_for(gpus, situation.machine.driver);
  const std::string advice = toolkit_advice(situation, toolkits);

  std::vector<std::string> fixes;
  for (const ProjectFix& fix : project_fixes(program.soname, program.needed_libraries)) {
    std::string text = replace_all(fix.text, "{all,}", spelt_out(gpus, "{dotted}", ","));
    text = replace_all(text, "{all;}", spelt_out(gpus, "{dotted}", ";"));
    text = replace_all(text, "{newest}", gpus.back().dotted());
    text =
        replace_all(text, "{toolkits}", find_architecture(gpu) != nullptr ? toolkits.text() : "a newer CUDA");
    fixes.push_back(spelt_out({gpu}, text, "") + (fix.rebuilds ? advice : ""));
  }
  if (!fixes.empty()) return fixes;

  if (program.format == FileFormat::cubin || program.format == FileFormat::ptx) {
    const bool is_ptx = program.format == FileFormat::ptx && !situation.fates[0].cuda_needed;
    return {formatted("rebuild with nvcc {} -arch=sm_{}{}", is_ptx ? "-ptx" : "-cubin", gpu.number, advice)};
  }
  const bool is_device_linked = std::ranges::count(program.units, UnitRole::relocatable, &Unit::role) > 0;
  return {
      formatted("rebuild with nvcc {}{}{}",
                spelt_out(gpus, "-gencode arch=compute_{number},code=sm_{number}", " "),
                is_device_linked ? " for every file and for the link" : "", advice),
      formatted("with CMake, configure with -DCMAKE_CUDA_ARCHITECTURES={} (a set() of it overrides that){}",
                shell_word(spelt_out(gpus, "{number}", ";")), advice)};
}

std::string driver_for(const Version& cuda, bool on_windows) {
  const DriverBranch* branch = oldest_branch_for_cuda(cuda);
  if (branch == nullptr) return "a driver for CUDA " + cuda.text();
  return formatted("driver {} or newer (CUDA {})", branch->first_release(on_windows).text(),
                   branch->cuda.text());
}

std::vector<std::string> driver_fixes(const Situation& situation, const Version& cuda_needed) {
  std::vector<std::string> fixes;
  const Architecture* architecture = find_architecture(situation.gpu.capability);
  const bool has_such_driver =
      architecture == nullptr || architecture->last_toolkit.value_or(cuda_needed) >= cuda_needed;
  if (is_tegra(situation.gpu.capability)) {
    fixes.push_back(formatted("install a JetPack that has CUDA {} or newer", cuda_needed.text()));
  } else if (situation.working_driver) {
    fixes.push_back(formatted("update the NVIDIA driver to {} or newer", situation.working_driver->text()));
  } else if (has_such_driver) {
    fixes.push_back("update to " + driver_for(cuda_needed, situation.program.for_windows));
  }
  Version usable = situation.conditions.driver->cuda;
  if (architecture != nullptr) usable = std::min(usable, architecture->last_toolkit.value_or(usable));
  if (architecture == nullptr || usable >= architecture->first_toolkit) {
    const bool rebuilds =
        can_be_rebuilt(project_fixes(situation.program.soname, situation.program.needed_libraries));
    fixes.push_back(formatted("{} with CUDA {} or older",
                              rebuilds ? "use or make a build" : "install a build made", usable.text()));
  }
  return fixes;
}

}  // namespace gpuwhy
