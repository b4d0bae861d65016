// A tree of files written as text, which unlike an archive has no checksums to stop a mutation. It reaches
// the records of Python and conda, image manifests, whiteouts and links.
//
// Each entry starts with a form feed, a letter and a path, and its content follows on the next line.
#include <cstdint>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "package/packed_tree.h"
#include "pipeline.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuwhy;
  using Kind = PackedMember::Kind;
  static const Region library = open_file(FIXTURES "/files/libfilters.so").value();
  PackedTree tree;
  for (const std::string_view entry : split({reinterpret_cast<const char*>(data), size}, '\f')) {
    const size_t end = entry.find('\n');
    if (end == 0 || end > 200) continue;
    const std::string path = tidy_path("/" + std::string(entry.substr(1, end - 1)));
    const std::string_view content = entry.substr(end + 1);
    switch (entry[0]) {
      case 'b': tree.add({.path = path, .bytes = library}); break;
      case 'l': tree.add({Kind::link, path, std::string(content)}); break;
      case 'h': tree.add({Kind::hard_link, path, std::string(content)}); break;
      case 'd': tree.add({Kind::folder, path}); break;
      case 'n': tree.begin_layer(); break;
      default: tree.add({.path = path, .bytes = Region::of_borrowed(content)});
    }
  }
  exercise_path(tree, "/");
  return 0;
}
