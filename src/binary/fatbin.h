// A fatbin is the container of one unit: a 16-byte header that gives the total size, then one entry for each
// image, as a header and a payload. The entry header alone says which GPUs an image is for, so listing a file
// unpacks nothing. docs/formats.md has the fields.
#pragma once

#include <string>
#include <vector>

#include "binary/program.h"

namespace gpuwhy {

// The magic number, version 1 and header size 16.
constexpr std::string_view fatbin_signature{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};

struct Fatbins {
  std::vector<Unit> units;
  std::vector<std::string> damage;
};

// Reads containers that lie back to back, with at most zeros between them. After damage it goes on with the
// next container that it can find.
Fatbins read_fatbins(const Region& section);

// Finds containers among other data. A match counts only if its entries end exactly where it says.
std::vector<Unit> find_fatbins(const Region& data);

}  // namespace gpuwhy
