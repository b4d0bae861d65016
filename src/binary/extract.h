#pragma once

#include <string>
#include <vector>

#include "base/progress.h"
#include "base/result.h"
#include "binary/program.h"

namespace gpuwhy {

struct Extraction {
  const Image* image = nullptr;
  size_t object = 0;
  std::string path;
  bool is_written = false;
};

// Unpacks each image into its file. A damaged one goes into Program::damage; a file that cannot be written
// stops the rest.
Result<void> extract_images(Program& program, std::vector<Extraction>& jobs, const Progress& progress);

}  // namespace gpuwhy
