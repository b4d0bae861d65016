// Facts about the CPU side of a program or library.
#pragma once

#include "binary/program.h"

namespace gpuwhy {

// Fills in the libraries that the file needs, its CUDA runtime and whether it asks which GPU it has.
void read_host_code(Program& program);

// Fills in Unit::unregistered_kernels, from the images read so far. The host registers each kernel by its
// name, so one whose name is nowhere in the host's data can never be launched from there.
void find_unregistered_kernels(Program& program);

}  // namespace gpuwhy
