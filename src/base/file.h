// Files and folders. Paths are UTF-8 strings.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/region.h"
#include "base/result.h"

namespace gpuwhy {

// Opens a regular file. Pipes and devices are refused, since reading one could block or never end.
Result<Region> open_file(const std::string& path);

// Creates or replaces a file, but never writes through a symbolic link.
Result<void> write_file(const std::string& path, std::string_view bytes);

bool is_folder(const std::string& path);
Result<void> make_folders(const std::string& path);

struct FolderListing {
  std::vector<std::string> files;
  std::vector<std::pair<std::string, std::string>> failures;  // a folder, and why it cannot be listed
};

// Every regular file below `folder`, sorted. Links are followed, and each file or folder is listed once.
FolderListing list_files(const std::string& folder);

}  // namespace gpuwhy
