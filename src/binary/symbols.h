#pragma once

#include <vector>

#include "base/progress.h"
#include "binary/program.h"

namespace gpuwhy {

enum class Depth {
  kernels,  // unpacks only as much as names them
  whole,    // also gives the other symbols and the toolkit, and notices damage anywhere in the image
};

struct ImageRequest {
  size_t unit;
  size_t image;
  Depth depth;
};

std::vector<ImageRequest> every_image(const Program& program, Depth depth);

// Fills in Image::symbols and Image::toolkit, on all cores. Passes over images that are unreadable or have
// been read already.
void read_symbols(Program& program, std::vector<ImageRequest> requests, const Progress& progress = {});

}  // namespace gpuwhy
