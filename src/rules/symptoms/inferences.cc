#include "rules/symptoms/inferences.h"

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/path.h"
#include "base/phrases.h"
#include "base/text.h"
#include "knowledge/architectures.h"
#include "knowledge/drivers.h"
#include "knowledge/frameworks.h"
#include "knowledge/hardware.h"
#include "knowledge/libraries.h"
#include "package/wheel_index.h"
#include "rules/code/image_choice.h"
#include "rules/symptoms/terms.h"
#include "rules/toolchain/build_plan.h"

namespace gpuwhy {
namespace {

bool lacks_code(const Account& account, const Gpu& gpu) {
  const Program program = account.program();
  return !program.units.empty() && choose_image(program.units.front(), {gpu.capability}).is_refused();
}

void derive_range(Account& account, const std::string& prefix, const std::string& source,
                  Capability capability) {
  const Architecture* architecture = find_architecture(capability);
  if (architecture == nullptr) return;
  account.derive(prefix + "_first", architecture->first_toolkit.text(), {source});
  if (architecture->last_toolkit)
    account.derive(prefix + "_last", architecture->last_toolkit->text(), {source});
}

void derive_gpu(Account& account) {
  if (account.machine.gpus.empty()) return;
  const Gpu& gpu = account.machine.gpus.front();
  account.facts["gpu"] = account.gpu_sources.front();
  account.facts["gpu"].value = gpu.label();
  account.derive("cc", gpu.capability.dotted(), {"gpu"});
  account.derive("sm", std::to_string(gpu.capability.number), {"gpu"});
  account.derive("gpu_toolkits", toolkits_for({gpu.capability}).text(), {"gpu"});
  derive_range(account, "gpu", "gpu", gpu.capability);
  const Architecture* architecture = find_architecture(gpu.capability);
  if (architecture == nullptr) return;
  if (architecture->is_tegra) account.derive("tegra", "yes", {"gpu"});
  if (architecture->last_driver_branch)
    account.derive("gpu_branch", architecture->last_driver_branch->text(), {"gpu"});
  // In major versions of CUDA, which come about every two years.
  const std::string_view era = account.has("cuda") ? "cuda" : "driver_cuda";
  if (const std::optional<Version> cuda = account.version(era))
    account.derive(
        "gpu_age",
        std::to_string(std::max(0, cuda->major_number() - architecture->first_toolkit.major_number())),
        {"gpu", era});
}

void derive_toolkit(Account& account) {
  if (!account.has("toolkit") && account.has("said_cuda"))
    account.derive("toolkit", account.value("said_cuda"), {"said_cuda"});
  if (const std::optional<Version> arch = account.version("arch")) {
    const Capability capability{arch->major_number() * 10 + arch->minor_number()};
    account.derive("arch_sm", std::to_string(capability.number), {"arch"});
    derive_range(account, "arch", "arch", capability);
  }
}

void derive_host_compiler(Account& account) {
  const std::optional<Version> toolkit = account.version("toolkit");
  const HostLimits limits = toolkit ? host_limits_of(*toolkit) : HostLimits();
  if (limits.gcc != 0 && !account.has("newest_gcc"))
    account.derive("newest_gcc", std::to_string(limits.gcc), {"toolkit"});
  if (const std::optional<Version> newest = account.version("newest_gcc")) {
    const int sound = toolkit ? sound_gcc(newest->major_number(), *toolkit) : newest->major_number();
    account.derive("sound_gcc", std::to_string(sound), {"newest_gcc"});
  }
  if (limits.msvc.empty()) return;
  account.derive("newest_msvc", std::string(limits.msvc), {"toolkit"});
  account.derive("newest_studio", std::string(limits.visual_studio), {"toolkit"});
}

// The Linux name of a library, in the table's own letter case: cublas64_11.dll is libcublas.so.11.
std::string soname_for(const std::string& written) {
  std::string name = lower(file_name(written));
  for (const char* word : {"cublasLt", "cusparseLt", "nvJitLink", "nvToolsExt", "OpenCL"})
    name = replace_all(name, lower(word), word);
  if (!name.ends_with(".dll")) return name;
  return LibraryName(name).on_linux() + (has_role(name, LibraryRole::driver) ? ".1" : "");
}

// A module named cuda.so is not the driver's libcuda.so.
const KnownLibrary* known_by_soname(const std::string& soname) {
  return soname.starts_with("lib") ? known_library(soname) : nullptr;
}

// Of several that are missing, the one that the others need, or that matters most.
void derive_library(Account& account) {
  constexpr std::array<std::string_view, 8> roles = {"driver", "essential", "addon",  "feature",
                                                     "other",  "opencl",    "system", "other"};
  const auto rank_of = [](const Sighting& sighting) {
    if (!sighting.values.contains("missing")) return 99;
    const KnownLibrary* library = known_by_soname(soname_for(value_of(sighting.values, "missing")));
    if (library == nullptr) return 20;
    return library->name == "TensorRT" ? 10 : static_cast<int>(library->role);
  };
  if (!account.has("missing")) return;
  const Sighting& worst = *std::ranges::min_element(account.sightings, {}, rank_of);
  const std::string soname = soname_for(value_of(worst.values, "missing"));
  const KnownLibrary* library = known_by_soname(soname);
  account.facts["library"] = {value_of(worst.values, "missing"), {worst.line}};
  account.derive("soname", soname, {"library"});
  account.derive("library_role",
                 std::string(library != nullptr ? roles.at(static_cast<size_t>(library->role)) : "other"),
                 {"library"});
  if (library != nullptr) account.derive("library_name", std::string(library->name), {"library"});
  account.derive("library_number", std::to_string(LibraryName(soname).major_number()), {"library"});
  for (const std::string& path : account.values("file")) {
    if (file_name(path).starts_with(soname) && path.starts_with('/'))
      account.derive("library_folder", std::string(parent_folder(path)), {});
  }
  // Only CUDA 10.0 and those before it put a minor version in every name, as in libcufft.so.10.0.
  const std::optional<int> major = soname.ends_with(".so.10.0") ? 10 : cuda_major_of(soname);
  if (!major) return;
  // Before CUDA 11, each minor version had libraries of its own.
  const Version wanted =
      *major < 11 ? Version::parse(LibraryName(soname).number).value_or(Version(*major)) : Version(*major);
  account.derive("library_cuda", wanted.text(), {"library"});
  std::vector<std::string> installed = account.values("toolkit");
  for (const std::string& said : account.values("said_cuda")) add_once(installed, said);
  if (installed.empty()) installed = account.values("built_cuda");
  for (const std::string& seen : account.values("seen_major")) {
    if (installed.empty() && Version::parse(seen) != Version(*major)) installed = {seen};
  }
  const auto serves = [&](const std::string& text) {
    const Version has = Version::parse(text).value_or(wanted);
    return !has.is_surely_older_than(wanted) && !wanted.is_surely_older_than(has);
  };
  if (!installed.empty() && std::ranges::none_of(installed, serves))
    account.derive("other_cuda", installed.front(), {account.has("toolkit") ? "toolkit" : "built_cuda"});
}

void derive_usage(Account& account) {
  if (!account.value("visible").empty())
    account.derive("visible_count", std::to_string(split(account.value("visible"), ',').size()), {"visible"});
  for (const Sighting& sighting : account.sightings) {
    const uint64_t used = parse_decimal(value_of(sighting.values, "used")).value_or(0);
    const uint64_t total = parse_decimal(value_of(sighting.values, "total")).value_or(0);
    if (total > 0 && used * 10 >= total * 9) account.facts["memory-full"] = {"yes", {sighting.line}};
  }
  const uint64_t free_bytes = parse_decimal(account.value("free_bytes")).value_or(0);
  if (free_bytes > parse_decimal(account.value("total_bytes")).value_or(0) / 3)
    account.derive("memory-free", "yes", {"free_bytes"});
  if (const std::optional<Version> ptx = account.version("ptx")) {
    account.derive("ptx_cuda", oldest_cuda_for_ptx(*ptx).text(), {"ptx"});
  }
}

// The earliest that has an error of its own.
void derive_first_rank(Account& account) {
  const Sighting* first = nullptr;
  for (const Sighting& sighting : account.sightings) {
    const auto echoes = [&](const Sighting& other) {
      return other.clue->is_echo && other.line.number == sighting.line.number;
    };
    if (sighting.clue->name == "rank-error" && std::ranges::none_of(account.sightings, echoes) &&
        (first == nullptr || sighting.line.number < first->line.number))
      first = &sighting;
  }
  if (first != nullptr) account.facts["first_rank"] = {value_of(first->values, "rank"), {first->line}};
}

// The framework's own modules and Python's stand in every traceback.
void derive_extension(Account& account) {
  constexpr std::array<std::string_view, 9> others = {"torch",  "triton", "nvidia", "self", "tensorflow",
                                                      "jaxlib", "jax",    "cupy",   "numpy"};
  for (const Sighting& sighting : account.sightings) {
    const std::string name = lower(value_of(sighting.values, "compiled_part"));
    if (name.empty() || holds(others, name) || name.starts_with("libtorch")) continue;
    // One that the index has is installed with its framework, and not built.
    account.facts[wheels_named(name).empty() ? "extension" : "companion"] = {
        name, {sighting.line}, !sighting.is_loose};
    return;
  }
}

// Whether the release that is named is too old for the GPU, or too new, whatever else has failed.
void derive_fit(Account& account) {
  const Terms terms(account, nullptr);
  const auto derive_if = [&](const char* name, std::initializer_list<std::string_view> conditions) {
    for (const std::string_view condition : conditions) {
      Fact fact{"yes", {}, false};
      if (!account.has(name) && terms.holds(condition, &fact.lines)) account.facts[name] = std::move(fact);
    }
  };
  derive_if("predates-gpu",
            {"built_cuda<gpu_first !tegra 9.0<cc|built_cuda<11.0", "torch<2.7 9.0<cc !tegra !built_cuda",
             "torch<1.7 7.5<cc", "tensorflow<2.4 7.5<cc", "cuda<10.0 7.2<cc"});
  derive_if("outlives-gpu", {"gpu_last<built_cuda", "cc<3.5 package-torch", "cc<5.0 1.13<torch 11.8<cuda"});
}

// As "1.27": the oldest in the index that is built for a later CUDA than this.
std::string first_release_past(int cuda_major, std::string_view name) {
  std::string_view first;
  for (const Wheel& wheel : wheels_named(name)) {
    if (wheel.cuda && wheel.cuda->major_number() > cuda_major) first = wheel.version;
  }
  return std::string(first.substr(0, first.rfind('.')));
}

// The wheels for CUDA 12 serve the most GPUs and drivers, but must not join those of a later one.
void choose_default_wheels(Account& account) {
  if (!account.has("jax_plug_in")) account.derive("jax_plug_in", "12", {});
  const Terms terms(account, nullptr);
  // A PyTorch of unknown CUDA has libraries of its own, which these would overwrite.
  std::string wheel = terms.holds("package-torch !cuda") ? "onnxruntime-gpu" : "onnxruntime-gpu[cuda,cudnn]";
  const std::string later = first_release_past(12, "onnxruntime-gpu");
  const bool has_later =
      terms.holds("12<cuda.major|12<library_cuda.major") ||
      (account.has("onnx_release") && account.version("onnx_release") >= Version::parse(later));
  if (!has_later || terms.holds("cc<7.5")) wheel += "<" + later;
  account.derive("onnx_wheel", wheel, {});
}

// A published build counts only where it explains the failure, since the kernel may be an extension's.
void assume_published_build(Account& account) {
  const std::optional<Version> version = account.version("torch");
  if (!account.targets.empty() || !version || account.machine.gpus.empty()) return;
  for (const Wheel& build : wheels_named("torch")) {
    const Version published =
        Version::parse(build.version.substr(0, build.version.find('+'))).value_or(Version());
    if (build.targets.empty() || build.cuda != account.version("built_cuda") ||
        published.major_number() != version->major_number() ||
        published.minor_number() != version->minor_number())
      continue;
    account.targets = build.targets;
    const auto fails = [&](const Gpu& gpu) { return !is_tegra(gpu.capability) && lacks_code(account, gpu); };
    if (std::ranges::any_of(account.machine.gpus, fails)) {
      account.derive("targets", account.targets.text(), {"torch", "built_cuda"});
      return;
    }
    account.targets = {};
  }
}

}  // namespace

void choose_gpu(Account& account) {
  assume_published_build(account);
  std::vector<Gpu>& gpus = account.machine.gpus;
  std::vector<std::string> labels;
  for (const Gpu& gpu : gpus) add_once(labels, gpu.label());
  if (!gpus.empty()) account.derive("gpus", join_at_most(labels, 4), {});
  if (gpus.size() < 2) return;
  account.derive("several-gpus", "yes", {});
  const std::optional<Version> cuda = account.version("cuda");
  const auto oddness = [&](const Gpu& gpu) {
    const ToolkitRange range = toolkits_for({gpu.capability});
    return std::tuple(lacks_code(account, gpu), cuda && !range.has(*cuda), gpu.capability >= Capability{100},
                      range.last.has_value());
  };
  const auto chosen = static_cast<size_t>(std::ranges::max_element(gpus, {}, oddness) - gpus.begin());
  gpus = {Gpu(gpus[chosen])};
  account.gpu_sources = {Fact(account.gpu_sources[chosen])};
}

void derive_facts(Account& account) {
  derive_gpu(account);
  derive_toolkit(account);
  derive_host_compiler(account);
  derive_library(account);
  derive_usage(account);
  derive_first_rank(account);
  derive_extension(account);
  derive_fit(account);
  choose_default_wheels(account);
  if (!account.targets.empty() && !account.machine.gpus.empty() &&
      !lacks_code(account, account.machine.gpus.front()))
    account.derive("build-fits", "yes", {"gpu", "targets"});
}

}  // namespace gpuwhy
