#include "rules/fixes.h"

#include <algorithm>

#include "base/format.h"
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

// Says nothing where the toolkit that built the file can build for this GPU too.
std::string toolkit_advice(const Situation& situation) {
  const Architecture* architecture = find_architecture(situation.gpu.capability);
  if (architecture == nullptr) return ", using a toolkit that knows this GPU";
  const std::optional<Version> used = newest_toolkit_in(situation.program);
  if (!used) return ", using " + architecture->toolkits();
  if (*used >= architecture->first_toolkit && *used <= architecture->last_toolkit.value_or(*used)) return {};
  return formatted(", using {} (it was built with {})", architecture->toolkits(), used->text());
}

bool can_be_rebuilt(const std::vector<ProjectFix>& fixes) {
  return fixes.empty() || std::ranges::any_of(fixes, &ProjectFix::rebuilds);
}

}  // namespace

std::vector<std::string> rebuild_fixes(const Situation& situation) {
  const Program& program = situation.program;
  const Capability gpu = situation.gpu.capability;
  const Architecture* architecture = find_architecture(gpu);
  const std::string advice = toolkit_advice(situation);

  std::vector<std::string> fixes;
  for (const ProjectFix& fix : project_fixes(program.soname, program.needed_libraries)) {
    std::string text = replace_all(fix.text, "{number}", std::to_string(gpu.number));
    text = replace_all(text, "{dotted}", gpu.dotted());
    text =
        replace_all(text, "{toolkits}", architecture != nullptr ? architecture->toolkits() : "a newer CUDA");
    fixes.push_back(text + (fix.rebuilds ? advice : ""));
  }
  if (!fixes.empty()) return fixes;

  if (program.format == FileFormat::cubin || program.format == FileFormat::ptx) {
    const bool is_ptx = program.format == FileFormat::ptx && !situation.fates[0].cuda_needed;
    return {formatted("rebuild with nvcc {} -arch=sm_{}{}", is_ptx ? "-ptx" : "-cubin", gpu.number, advice)};
  }
  const bool is_device_linked = std::ranges::count(program.units, UnitRole::relocatable, &Unit::role) > 0;
  return {formatted("rebuild with nvcc -gencode arch=compute_{0},code=sm_{0}{1}{2}", gpu.number,
                    is_device_linked ? " for every file and for the link" : "", advice),
          formatted("with CMake, configure with -DCMAKE_CUDA_ARCHITECTURES={}", gpu.number)};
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
  const bool has_such_driver = architecture == nullptr || !architecture->last_driver_branch ||
                               branch_of(*architecture->last_driver_branch).cuda >= cuda_needed;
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
