#include "cli/inputs.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/reader.h"
#include "binary/sniff.h"

namespace gpuwhy {
namespace {

bool is_of_interest(const Region& file) {
  try {
    return sniff_format(file) || is_bare_amd_code(file);
  } catch (const FormatError&) {
    return true;  // reading it will say what is wrong
  }
}

// CMake tries the compiler on programs of its own, built for the default architecture.
bool is_cmake_probe(std::string_view path) {
  const size_t at = path.rfind("CMakeFiles/");
  if (at == std::string_view::npos) return false;
  const std::string_view folder = split(path.substr(at), '/')[1];
  return folder == "CMakeTmp" || folder == "CMakeScratch" ||
         (!leading_digits(folder).empty() && !folder.ends_with(".dir"));
}

void visit_file(const std::string& path, bool is_from_folder, const std::function<void(Input)>& visit) {
  const Result<Region> file = open_file(path);
  if (file && is_from_folder && !is_of_interest(*file)) return;
  visit({path, file ? read_program(*file, path) : failure(file.error()), is_from_folder});
}

}  // namespace

void for_each_input(const std::vector<std::string>& paths, const std::function<void(Input)>& visit) {
  for (const std::string& path : paths) {
    if (!is_folder(path)) {
      visit_file(path, false, visit);
      continue;
    }
    const FolderListing listing = list_files(path);
    for (const auto& [folder, why] : listing.failures) visit({folder, failure(why), folder != path});
    for (const std::string& file : listing.files) {
      if (!is_cmake_probe(std::string_view(file).substr(path.size()))) visit_file(file, true, visit);
    }
  }
}

}  // namespace gpuwhy
