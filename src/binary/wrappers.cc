#include "binary/wrappers.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "binary/fatbin.h"

namespace gpuwhy {
namespace {

// What the wrappers of one version point to, keyed by each pointer's own address.
std::map<uint64_t, uint64_t> find_wrappers(const HostFile& host, HostSection::Use use, uint32_t version) {
  const uint64_t words = wrapper_magic | uint64_t{version} << 32;
  std::string signature(sizeof words, '\0');
  std::memcpy(signature.data(), &words, sizeof words);

  std::map<uint64_t, uint64_t> pointers;
  std::mutex mutex;
  for (const HostSection& section : host.sections) {
    if (section.use != use) continue;
    section.bytes.scan(16, [&](const ByteView& piece) {
      for (size_t at = 0; (at = find_bytes(piece.bytes(), signature, at)) != std::string_view::npos; ++at) {
        if (!piece.has(at, 16)) continue;
        const std::lock_guard lock(mutex);
        pointers[section.address + (piece.origin() - section.bytes.origin()) + at + 8] = piece.u64(at + 8);
      }
    });
  }
  return pointers;
}

// File offsets of the fatbins that `pointers` lead to.
std::set<uint64_t> offsets_of(const HostFile& host, const std::map<uint64_t, uint64_t>& pointers) {
  std::map<uint64_t, const Region*> by_address;
  for (const HostSection& section : host.sections) {
    if (section.bytes.size() > 0) by_address[section.address] = &section.bytes;
  }
  std::set<uint64_t> offsets;
  for (const auto& [place, address] : pointers) {
    const auto after = by_address.upper_bound(address);
    if (after == by_address.begin()) continue;
    const auto& [start, bytes] = *std::prev(after);
    if (address - start < bytes->size()) offsets.insert(bytes->origin() + (address - start));
  }
  return offsets;
}

}  // namespace

void match_wrappers(const HostFile& host, std::span<Unit> units) {
  const auto section = std::ranges::find(host.sections, HostSection::Use::wrappers, &HostSection::use);
  if (section == host.sections.end() || section->bytes.size() == 0) return;
  auto ordinary = find_wrappers(host, HostSection::Use::wrappers, 1);
  auto linked = find_wrappers(host, HostSection::Use::wrappers, wrapper_version_linked);
  if (ordinary.empty() && linked.empty())
    throw FormatError("fatbin wrappers", section->bytes.origin(), "there are none");

  if (host.role == FileRole::link_input) {
    // An object has no addresses yet, but the one that a device link writes holds nothing else.
    if (units.empty())
      throw FormatError("fatbin wrappers", section->bytes.origin(), "they have no fatbin to point to");
    if (!linked.empty() && units.size() == 1) units[0].role = UnitRole::linked;
    return;
  }
  for (auto* pointers : {&ordinary, &linked}) {
    if (std::ranges::any_of(*pointers, [](const auto& pointer) { return pointer.second == 0; }))
      host.relocate(*pointers);
  }
  const std::set<uint64_t> linked_offsets = offsets_of(host, linked);
  std::set<uint64_t> unmatched = offsets_of(host, ordinary);
  unmatched.insert(linked_offsets.begin(), linked_offsets.end());
  for (Unit& unit : units) {
    if (unit.role == UnitRole::ordinary && linked_offsets.contains(unit.bytes.origin()))
      unit.role = UnitRole::linked;
    unmatched.erase(unit.bytes.origin());
  }
  // Compilers other than nvcc may keep a registered fatbin among ordinary data, where it is found as a loose
  // one.
  for (const HostSection& holder : host.sections) {
    const auto first = unmatched.lower_bound(holder.bytes.origin());
    const bool holds_fatbins =
        holder.use == HostSection::Use::fatbins || holder.use == HostSection::Use::relocatable_fatbins;
    if (holds_fatbins && first != unmatched.end() && *first - holder.bytes.origin() < holder.bytes.size()) {
      throw FormatError("fatbin", *first, "the host code registers one there, but it cannot be read");
    }
  }
}

std::vector<Unit> find_wrapped_units(const HostFile& host) {
  // Relocatable units cannot be told from ordinary ones here. Judging each alone, and leaving the result of
  // their link loose, comes to nearly the same as the driver's linking them again.
  const std::set<uint64_t> wrapped = offsets_of(host, find_wrappers(host, HostSection::Use::data, 1));
  std::vector<Unit> units;
  for (const HostSection& section : host.sections) {
    if (section.use != HostSection::Use::data) continue;
    for (Unit& unit : find_fatbins(section.bytes)) {
      if (wrapped.contains(unit.bytes.origin())) unit.role = UnitRole::ordinary;
      units.push_back(std::move(unit));
    }
  }
  return units;
}

}  // namespace gpuwhy
