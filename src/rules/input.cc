#include <algorithm>

#include "base/format.h"
#include "base/phrases.h"
#include "knowledge/architectures.h"
#include "rules/families.h"

namespace gpuwhy {
namespace {

Finding damage_finding(const Program& program) {
  constexpr size_t most_shown = 5;
  Finding finding =
      open_question("input.damaged", "part of the file cannot be read: " + program.damage.front());
  for (size_t index = 1; index < std::min(most_shown, program.damage.size()); ++index) {
    finding.evidence.push_back({"also", program.damage[index]});
  }
  finding.fixes = {"download, copy or build the file again"};
  return finding;
}

Finding unlinked_finding(const Program& program) {
  return {
      .id = "build.device-link",
      .confidence = Confidence::likely,
      .message = "its relocatable device code was never device-linked",
      .evidence = {{"shows", "as \"undefined symbol: " + program.unresolved_registrations.front() + "\""}},
      .fixes = {"link with nvcc and without --no-device-link, or add the object that nvcc -dlink makes",
                "with CMake, set_target_properties(TARGET PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)"}};
}

bool has_lto_ir(const Program& program) {
  return std::ranges::any_of(program.units, [](const Unit& unit) {
    return unit.role != UnitRole::relocatable &&
           std::ranges::count(unit.images, ImageKind::lto_ir, &Image::kind) > 0;
  });
}

std::string platform_name(bool is_windows, const std::string& cpu) {
  return (is_windows ? "Windows on " : "Linux on ") + cpu;
}

}  // namespace

void judge_input(const Program& program, const Intent& intent, const Machine& machine, Findings& findings) {
  if (!program.damage.empty()) findings.push_back(damage_finding(program));
  if (!program.unresolved_registrations.empty()) findings.push_back(unlinked_finding(program));
  const bool has_no_kernels = intent.judged_units().empty();
  if (has_no_kernels && program.has_amd_code) {
    findings.push_back(
        open_question("input.unsupported-code", "it holds code for AMD GPUs, which gpuwhy does not read"));
  }
  if (has_no_kernels && has_lto_ir(program)) {
    findings.push_back(
        open_question("input.unsupported-code",
                      "it holds only LTO-IR, which is input for a linker and does not run by itself"));
    findings.back().fixes = {"link it with nvcc -dlto or nvJitLink, and check the result"};
  }
  if (intent.judges_loose_units()) {
    findings.push_back({.id = "input.loose-code",
                        .severity = Severity::note,
                        .message = "the verdict is approximate: the host code loads its own GPU code, and "
                                   "may make more at run time"});
  }
  const auto is_arm_only = [](const Gpu& gpu) {
    return is_tegra(gpu.capability) || gpu.capability == Capability{121};
  };
  if (machine.cpu.empty() && program.cpu == "x86-64" && !has_no_kernels &&
      std::ranges::any_of(machine.gpus, is_arm_only)) {
    findings.push_back({.id = "input.other-platform",
                        .severity = Severity::note,
                        .message = "the verdict is for its GPU code; its host code is for x86-64, and this "
                                   "GPU comes with an Arm CPU"});
  }
  const bool is_foreign = !machine.cpu.empty() && !program.cpu.empty() && !machine.gpus.empty() &&
                          (program.cpu != machine.cpu || program.for_windows != machine.is_windows);
  if (is_foreign && !has_no_kernels) {
    findings.push_back(
        {.id = "input.other-platform",
         .severity = Severity::warning,
         .message = formatted("its host code is for {}, and this is {}",
                              platform_name(program.for_windows, program.cpu),
                              platform_name(machine.is_windows, machine.cpu)),
         .fixes = {"use a build for this system; to judge the GPU code alone, describe the GPU with --gpu"}});
  }
}

}  // namespace gpuwhy
