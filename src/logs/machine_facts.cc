#include "logs/machine_facts.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "knowledge/architectures.h"
#include "knowledge/gpu_names.h"
#include "knowledge/hardware.h"
#include "machine/described.h"
#include "machine/inventory.h"

namespace gpuwhy {
namespace {

constexpr std::string_view in_prose = "gpu-in-prose";

// A name in running text may have taken in the words after it.
std::optional<NamedGpu> gpu_at_start_of(std::string_view text) {
  for (text = trim(text); !text.empty();
       text = trim(text.substr(0, contains(text, " ") ? text.rfind(' ') : 0))) {
    const auto is_named = [&](const char* word) { return contains(lower(text), word); };
    const bool is_only_a_brand =
        std::ranges::none_of(text, is_digit) &&
        std::ranges::none_of(std::array{"titan", "nano", "orin", "xavier", "thor", "spark"}, is_named);
    if (std::optional<NamedGpu> gpu = is_only_a_brand ? std::nullopt : gpu_named(text)) return gpu;
  }
  return std::nullopt;
}

std::optional<NamedGpu> gpu_in(const Sighting& sighting) {
  if (const std::optional<Version> stated = Version::parse(value_of(sighting.values, "capability"))) {
    const Capability capability{stated->major_number() * 10 + stated->minor_number()};
    // A program prints 1.0 when the driver has not answered it.
    if (capability == Capability{10}) return std::nullopt;
    return find_architecture(capability) != nullptr || capability > Capability{100}
               ? std::optional(NamedGpu{"", capability})
               : std::nullopt;
  }
  if (const std::optional<PciDevice> card = find_pci_device(lower(value_of(sighting.values, "pci"))))
    return card->capability.is_plausible() ? std::optional(NamedGpu{"", card->capability}) : std::nullopt;
  if (const std::string series = value_of(sighting.values, "series"); !series.empty()) {
    const std::optional<NamedGpu> member = gpu_named(series + "80");
    return member ? std::optional(NamedGpu{"", member->capability}) : std::nullopt;
  }
  return gpu_at_start_of(sighting.clue->name == in_prose ? replace_all(sighting.match, "\n", " ")
                                                         : value_of(sighting.values, "card"));
}

// Prose also names the GPUs on which it works, so those count only where no tool names one.
void note_gpus(Account& account) {
  constexpr size_t most_tries = 40;
  std::vector<Gpu>& gpus = account.machine.gpus;
  size_t tries = 0;
  for (const Sighting& sighting : account.sightings) {
    const bool names_one = sighting.values.contains("capability") || sighting.values.contains("card") ||
                           sighting.values.contains("pci") || sighting.values.contains("series") ||
                           sighting.clue->name == in_prose;
    const std::optional<NamedGpu> named =
        names_one && ++tries <= most_tries ? gpu_in(sighting) : std::nullopt;
    if (!named) continue;
    const auto same = std::ranges::find(gpus, named->capability, &Gpu::capability);
    const bool is_outranked = sighting.is_loose && !gpus.empty() && account.gpu_sources.front().is_firm;
    if (same != gpus.end()) {
      if (same->name.empty()) same->name = named->name;
    } else if (!is_outranked) {
      gpus.push_back({.name = named->name, .capability = named->capability});
      account.gpu_sources.push_back({.lines = {sighting.line}, .is_firm = !sighting.is_loose});
    }
  }
}

void drop_gpus_that_work(Account& account) {
  std::vector<Gpu>& gpus = account.machine.gpus;
  for (const std::string& name : gpus.size() > 1 ? account.values("good_card") : std::vector<std::string>()) {
    const std::optional<NamedGpu> good = gpu_at_start_of(name);
    const auto found = good ? std::ranges::find(gpus, good->capability, &Gpu::capability) : gpus.end();
    if (found == gpus.end() || gpus.size() == 1) continue;
    account.gpu_sources.erase(account.gpu_sources.begin() + (found - gpus.begin()));
    gpus.erase(found);
  }
}

void note_driver(Account& account) {
  std::optional<Driver>& driver = account.machine.driver;
  if (!account.has("driver") && account.has("module"))
    account.derive("driver", account.value("module"), {"module"});
  if (const Result<Driver> described = describe_driver(account.value("driver"))) driver = *described;
  const bool is_tegra_driver =
      !account.machine.gpus.empty() && is_tegra(account.machine.gpus.front().capability);
  if (driver && is_tegra_driver) driver->may_support_more = true;
  const std::optional<Version> cuda = account.version("driver_cuda");
  if (cuda && *cuda > Version(1)) {
    driver = Driver{driver ? driver->release : std::nullopt, *cuda};
  } else if (driver && !driver->may_support_more) {
    account.derive("driver_cuda", driver->cuda.text(), {"driver"});
  } else {
    account.facts.erase("driver_cuda");
  }
}

void note_gpu_count(Account& account) {
  uint64_t count = parse_decimal(account.value("gpu_count")).value_or(0);
  for (const std::string& index : account.values("gpu_index"))
    count = std::max(count, parse_decimal(index).value_or(0) + 1);
  if (count > 0) account.derive("gpu_count", std::to_string(count), {"gpu_count", "gpu_index"});
}

Inventory inventory_from(const Account& account) {
  Inventory inventory;
  Host& host = inventory.host;
  host.glibc = account.value("glibc");
  host.has_secure_boot = account.has("secure-boot") || account.has("module-refused");
  if (account.has("card-taken")) host.modules = {"nouveau"};
  host.has_module_file = !account.has("module-absent") && !account.has("module-not-built");
  host.module_version = account.value("module");
  host.module_flavour = account.has("open-module") ? "open" : "proprietary";
  if (account.has("pci")) inventory.cards.push_back({.device_id = lower(account.value("pci"))});
  const std::optional<Version> toolkit = account.version(account.has("toolkit") ? "toolkit" : "said_cuda");
  if (!toolkit) return inventory;
  const HostLimits limits = host_limits_of(*toolkit);
  inventory.toolkits.push_back({.found_by = "PATH",
                                .version = toolkit->text(),
                                .newest_gcc = limits.gcc,
                                .newest_clang = limits.clang});
  inventory.compilers.push_back({.path = "gcc", .family = "gcc", .version = account.value("gcc")});
  return inventory;
}

}  // namespace

void describe_machine_from_facts(Account& account) {
  note_gpus(account);
  drop_gpus_that_work(account);
  note_driver(account);
  note_gpu_count(account);
  if (account.has("wsl") ||
      (!account.has("windows-path") && (account.has("linux-path") || account.has("works-on-windows"))))
    account.facts.erase("windows");
  account.machine.is_windows = account.has("windows");
  account.machine.inventory = std::make_shared<const Inventory>(inventory_from(account));
  if (account.has("user_driver"))
    account.machine.driver_library = "libcuda.so." + account.value("user_driver");
}

void note_examined_machine(const Machine& machine, Account& account) {
  account.machine = machine;
  account.gpu_sources.resize(machine.gpus.size());
  if (machine.gpus.empty()) note_gpus(account);
  const auto set = [&](const std::string& name, const std::string& value) {
    account.facts.erase(name);
    if (!value.empty()) account.facts[name] = {value};
  };
  set("driver", machine.driver && machine.driver->release ? machine.driver->release->text() : "");
  set("driver_cuda", machine.driver && !machine.driver->may_support_more ? machine.driver->cuda.text() : "");
  set("driver-works", !machine.trouble && !machine.gpus.empty() ? "yes" : "");
  set("gpu_count", machine.gpus.empty() ? "" : std::to_string(machine.gpus.size()));
  set("windows", machine.is_windows ? "yes" : "");
  if (const std::string* visible = machine.variable("CUDA_VISIBLE_DEVICES"))
    account.facts["visible"] = {*visible};
  if (!machine.inventory) return;
  const Inventory& inventory = *machine.inventory;
  if (inventory.host.is_container) set("container", "yes");
  const bool has_card = !machine.gpus.empty() || !inventory.cards.empty() || inventory.host.is_wsl;
  set("nvidia-gpu", has_card ? "yes" : "");
  if (!has_card && !machine.site.gpu_partition.empty() && !machine.site.has_asked_for_gpus)
    set("login-node", "yes");
  set("no-driver-here", machine.driver ? "" : "yes");
  if (!has_card && !account.has("other-vendor")) set("other-vendor", "yes");
  set("wsl", inventory.host.is_wsl ? "yes" : "");
  if (!inventory.toolkits.empty() && !account.has("toolkit") && !account.has("newest_gcc"))
    set("toolkit", inventory.toolkits.front().version);
}

}  // namespace gpuwhy
