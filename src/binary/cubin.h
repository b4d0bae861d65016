// A cubin is machine code for one GPU architecture, as an ELF file. There are two ABIs, which keep the target
// and the toolkit's version in different places: 7 up to CUDA 12 and sm_90, and 8 after either.
#pragma once

#include <optional>

#include "binary/program.h"
#include "binary/unpack.h"

namespace gpuwhy {

struct CubinContents {
  Target target;
  std::optional<Version> toolkit;
  bool is_relocatable = false;
  Symbols symbols;
};

// Throws FormatError.
CubinContents read_cubin(const Region& cubin);

// The section table is at the end of a cubin, but the sections' names come first, and each kernel has a
// section
// ".nv.constant0.NAME" for its parameters. So about a twentieth of the bytes names every kernel. Gives only
// the kernels and, where the start tells them, the target and toolkit; gives nothing for a cubin laid out in
// another way.
std::optional<CubinContents> read_cubin_start(Unpacker& image);

}  // namespace gpuwhy
