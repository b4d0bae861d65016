#include "rules/symptoms/catalogue_fixes.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/format.h"
#include "base/lists.h"
#include "base/text.h"
#include "package/wheel_index.h"
#include "rules/code/driver_age.h"
#include "rules/code/rebuilds.h"
#include "rules/loading/load_advice.h"
#include "rules/machine/driver_start.h"
#include "rules/toolchain/build_plan.h"

namespace gpuwhy {
namespace {

Fix driver_told_by(const Account& account) {
  for (const char* name : {"needed_cuda", "ptx_cuda", "cuda"}) {
    const std::optional<Version> needed = account.version(name);
    if (!needed || (account.machine.driver && account.machine.driver->cuda >= *needed)) continue;
    return account.has("jetson") ? Fix(UseDriver{.cuda = needed, .is_jetpack = true})
                                 : driver_update(*needed, account.machine);
  }
  const std::optional<Version> last = account.version("gpu_branch");
  return {UseDriver{.last_branch = last}};
}

// What a rule of `check` or `doctor` gives, on the facts that there are.
Fixes fixes_by_rule(std::string_view rule, const Account& account) {
  const Machine& machine = account.machine;
  std::vector<Capability> gpus;
  for (const Gpu& gpu : machine.gpus) gpus.push_back(gpu.capability);
  const Subject subject;
  const Part part = part_told_by(account);
  const Setting setting{subject, part, machine, gpus.empty() ? nullptr : machine.gpus.data(), gpus};
  if (rule == "install") return account.has("mac") ? Fixes() : install_fixes(setting);
  if (rule == "supply") return supply_fixes(setting, {.library = account.value("soname")});
  if (rule == "driver") return {driver_told_by(account)};
  if (rule == "module") return module_fixes(machine.inventory->host, !account.has("no-driver-here"));
  if (rule == "restart") return restart_fixes(machine);
  if (rule == "watch") return {watch("")};
  if (rule == "rebuild")
    return gpus.empty() ? Fixes()
                        : rebuild_fixes({.gpus = gpus, .driver = machine.driver, .system = account.system});
  if (rule != "lower") throw std::logic_error(formatted("no such rule: {}", rule));
  const BuildSystem system = account.system.value_or(BuildSystem::nvcc);
  const TargetList targets = plan_targets(system, gpus, account.version("toolkit"));
  return targets.empty() ? Fixes() : Fixes{Fix(Rebuild{system, targets}).led_by("with this toolkit")};
}

// It is split before it is filled in, so no fact adds a word.
std::optional<Fix> fill_step(FixTemplate::Verb verb, std::string_view text, const Account& account,
                             const Terms& terms) {
  using enum FixTemplate::Verb;
  const size_t equals = text.find('=');
  std::vector<std::string_view> parts = words_of(text);
  if (verb == advice || verb == then) parts = {text};
  if (verb == set || verb == first || verb == write)
    parts = {text.substr(0, equals), text.substr(equals + 1)};
  Words words;
  for (const std::string_view part : parts) {
    std::optional<std::string> word = terms.fill(part);
    if (!word) return std::nullopt;
    words.push_back(*std::move(word));
  }
  switch (verb) {
    case apt: return apt_install(words.front());
    case conda: return conda_install(words);
    case pip: return pip_install(part_told_by(account), {words.back()}, {words.begin(), words.end() - 1});
    case write: return write_as_root(words[0], words[1]);
    case sudo: return root_command(words);
    case run: return command(words);
    case unset: return unset_variables(words);
    case set: {
      const size_t dollar = parts[1].find('$');
      if (dollar == std::string_view::npos) return set_variable(words[0], words[1]);
      return Fix(SetVariable{words[0], words[1].substr(0, dollar), words[1].substr(dollar + 1)});
    }
    case first: return Fix(PutFirstOnPath{words[0], {words[1]}});
    case docker: return docker_options(words);
    case groups: return Fix(JoinGroups{words.front()});
    default: return words.front();
  }
}

Fixes fill_fix(const FixTemplate& form, const Account& account, const Terms& terms) {
  if (!terms.holds(form.condition)) return {};
  Fixes fixes(1);
  for (const auto& [verb, text] : form.steps) {
    if (verb == FixTemplate::Verb::by) {
      fixes = fixes_by_rule(text, account);
      continue;
    }
    const std::optional<Fix> step = fill_step(verb, text, account, terms);
    if (!step) return {};
    fixes.front() = fixes.front().then(*step);
  }
  for (Fix& fix : fixes) {
    if (!form.lead.empty()) fix.lead = form.lead;
    if (!form.remark.empty()) fix.remark = form.remark;
  }
  return fixes;
}

// An application's own Python, which the pip on PATH does not reach.
std::string python_told_by(const Account& account) {
  const std::string folder = account.is_machine_known ? "" : account.value("python_folder");
  if (folder.empty()) return account.has("portable-python") ? "python_embeded/python.exe" : "";
  if (folder.starts_with('/')) return folder + "/bin/python";
  return replace_all(folder, "\\", "/") +
         (lower(folder).ends_with("venv") ? "/Scripts/python.exe" : "/python.exe");
}

// As "[pip3] cupy==13.0" or "onnxruntime 1.20.1".
bool is_entry_of_list(const LogLine& line) {
  const std::vector<std::string_view> words = words_of(line.text);
  return line.text.starts_with("[pip") || line.text.starts_with("[conda") ||
         (words.size() == 1 && contains(line.text, "==")) ||
         (words.size() == 2 && is_digit(words[1].front()));
}

// One that is only installed beside what failed is left alone. Empty if it is none.
std::string failing_framework(const Account& account) {
  if (account.has("other-language")) return "";
  if (account.has("torch-speaks")) return "torch";
  if (account.has("other-component")) return "";
  constexpr std::array<std::string_view, 5> frameworks = {"onnxruntime", "jaxlib", "tensorflow", "torch",
                                                          "cupy"};
  // One whose own lines are in the text goes before one that is only named.
  for (const std::string_view name : frameworks) {
    if (account.has(formatted("{}-speaks", name))) return std::string(name);
  }
  std::string listed;
  for (const std::string_view name : frameworks) {
    const auto fact = account.facts.find(formatted("package-{}", name));
    if (fact == account.facts.end()) continue;
    if (std::ranges::none_of(fact->second.lines, is_entry_of_list)) return std::string(name);
    if (listed.empty()) listed = name;
  }
  return listed;
}

}  // namespace

Part part_told_by(const Account& account) {
  Part part{.kind = Part::Kind::package, .is_for_windows = account.machine.is_windows};
  part.name = failing_framework(account);
  if (!part.name.empty()) part.framework = framework_of_distribution(part.name);
  if (part.framework != nullptr || (account.has("uses-python") && !account.has("other-language")))
    part.python = PythonSetup{.executable = python_told_by(account), .version = account.version("python")};
  if (part.python && !account.is_machine_known && account.has("uses-uv"))
    part.python->wheel_installer.kind =
        account.has("in-uv-project") ? Installer::Kind::uv_project : Installer::Kind::uv;
  if (part.framework != nullptr) part.family[part.name] = account.value(part.name);
  if (part.name == "torch" && account.has("torch") && account.has("cpu-build"))
    part.family["torch"] += "+cpu";
  // With no list of packages, torchvision may well be there, and would break beside another PyTorch.
  const bool may_have_torchvision = !account.is_machine_known && !account.has("package-list");
  for (const std::string_view companion : {"torchvision", "torchaudio", "xformers", "vllm"}) {
    if (part.name == "torch" &&
        (account.has(companion) || (may_have_torchvision && companion == "torchvision")))
      part.family[std::string(companion)];
  }
  // It must be built again for whichever PyTorch is chosen.
  if (part.name == "torch" && account.has("extension")) part.family[account.value("extension")];
  // Each build of CuPy has a name of its own, and two cannot be installed at once.
  if (part.name == "cupy" && account.has("cupy_build"))
    part.family = {{lower(account.value("cupy_build")), ""}};
  if (part.name == "onnxruntime") part.family["onnxruntime"] = "";
  // PyPI's build is for CPUs on Windows, and those of PyTorch's own index serve everywhere.
  part.may_be_for_windows = part.name == "torch" && !account.is_machine_known && !account.has("linux");
  part.is_conda = part.name == "torch" && account.has("torch-from-conda");
  if (const std::optional<Version> cuda = account.version("cuda")) part.cuda_major = cuda->major_number();
  return part;
}

void annotate_install(const Account& account, Fix& fix) {
  const auto* install = fix.find<InstallPackages>();
  if (install == nullptr || account.is_machine_known) return;
  const bool is_bare_pip =
      install->installer.kind == Installer::Kind::pip && install->installer.python.empty();
  if (is_bare_pip && fix.lead.empty() && account.has("own-environment"))
    fix.lead = "in the program's own environment";
  if (!install->index.empty() || !fix.remark.empty()) return;
  for (const Wheel& wheel : wheels_named("torch")) {
    if (!wheel.cuda || !holds(install->packages, formatted("torch=={}", wheel.version))) continue;
    fix.remark = formatted("a cu{} build", wheel.cuda->major_number());
    if (account.has("sm")) fix.remark += formatted(" with code for sm_{}", account.value("sm"));
  }
}

std::string catalogue_message(const std::vector<std::string>& says, Cause cause, const Terms& terms) {
  for (const std::string& text : says) {
    if (std::optional<std::string> filled = terms.fill(text)) return *filled;
  }
  return without_markdown(text_of(cause).meaning);
}

std::vector<Evidence> catalogue_asides(const Suspect& suspect, const Terms& terms) {
  std::vector<Evidence> asides;
  for (const std::vector<std::string>* templates : {&suspect.also, &text_of(suspect.cause).also}) {
    for (const std::string& text : *templates) {
      if (std::optional<std::string> filled = terms.fill(text))
        asides.push_back({"also", *std::move(filled)});
    }
  }
  return asides;
}

Fixes fill_fixes(const std::vector<FixTemplate>& templates, const Account& account, const Terms& terms) {
  Fixes fixes;
  for (const FixTemplate& form : templates) {
    for (Fix& fix : fill_fix(form, account, terms)) {
      const bool suits = !(fix.needs_root() && account.machine.is_windows) &&
                         !(fix.needs_apt() && account.has("other-distribution"));
      if (suits && !holds(fixes, fix)) fixes.push_back(std::move(fix));
    }
  }
  return fixes;
}

Fixes catalogue_fixes(const Suspect& suspect, const Account& account, const Terms& terms) {
  const CauseText& text = text_of(suspect.cause);
  Fixes fixes = fill_fixes(suspect.fixes, account, terms);
  if (fixes.empty()) fixes = fill_fixes(text.steps, account, terms);
  return fixes.empty() ? Fixes{without_markdown(text.fix)} : fixes;
}

}  // namespace gpuwhy
