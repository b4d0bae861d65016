// Static libraries, .a and .lib alike: a signature, then members, each behind a 60-byte header of text and
// aligned to two bytes only. Long names live in a member called "//" (GNU, Windows) or just before the data
// (BSD). A thin archive holds no data, only the paths of its members.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/region.h"

namespace gpuwhy {

bool is_archive(std::string_view head);

struct ArchiveMember {
  std::string name;
  std::optional<Region> bytes;  // none in a thin archive
};

// Visits the members before any damage, and then throws FormatError.
void for_each_member(const Region& archive, const std::function<void(const ArchiveMember&)>& visit);

}  // namespace gpuwhy
