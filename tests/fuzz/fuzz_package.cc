// Zip and tar archives, and the wheels, conda packages and images that are made of them.
#include <cstdint>

#include "package/packed_tree.h"
#include "pipeline.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuwhy;
  PackedTree tree;
  tree.add({.path = "/input", .bytes = Region::of_borrowed({reinterpret_cast<const char*>(data), size})});
  exercise_path(tree, "/input");
  return 0;
}
