// The way in: from a file to a Program.
#pragma once

#include <string>

#include "base/result.h"
#include "binary/program.h"

namespace gpuwhy {

// Reads headers only. Damage to a part goes into Program::damage; this fails only if nothing can be read.
// `path` names the file in reports, and locates the members of a thin archive.
Result<Program> read_program(const Region& file, const std::string& path);

// Adds the units that lie in the host's data, after the others. Searches every byte of that data.
void add_loose_units(Program& program);

// Records a part that cannot be read, up to a limit.
void report_damage(Program& program, size_t object, std::string_view what);

}  // namespace gpuwhy
