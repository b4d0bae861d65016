#include <cstdint>

#include "binary/sniff.h"
#include "pipeline.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuwhy;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const Region file = Region::of_borrowed(bytes);
  const std::optional<FileFormat> format = sniff_format(file);
  if (!format) describe_other_format(file);
  if (format == FileFormat::FUZZ_FORMAT) exercise_file(bytes);
  return 0;
}
