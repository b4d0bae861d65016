#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "base/file.h"

namespace gpuwhy {

namespace fs = std::filesystem;

namespace {

class FolderWalk {
 public:
  FolderListing run(const fs::path& root) {
    follow(root);
    // Links come last, so that a file is named by its real path where it has one.
    for (; !links_.empty(); links_.pop_front()) follow(links_.front());
    std::ranges::sort(listing_.files);
    return std::move(listing_);
  }

 private:
  void follow(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (error) return;  // a dangling link holds no code
    if (fs::is_regular_file(real, error)) {
      add_file(path, real);
    } else if (fs::is_directory(real, error) && !leads_above_root(real)) {
      if (root_.empty()) root_ = real;
      walk(path, real);
    }
  }

  bool leads_above_root(const fs::path& real) const {
    return !root_.empty() &&
           std::mismatch(real.begin(), real.end(), root_.begin(), root_.end()).first == real.end();
  }

  void add_file(const fs::path& path, const fs::path& real) {
    if (seen_.insert(real.string()).second) listing_.files.push_back(path.string());
  }

  void walk(const fs::path& folder, const fs::path& real) {
    if (!seen_.insert(real.string()).second) return;
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
      entries.push_back(*it);
    }
    if (error) listing_.failures.emplace_back(folder.string(), error.message());
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
      if (entry.is_symlink(error)) {
        links_.push_back(entry.path());
      } else if (entry.is_directory(error)) {
        walk(entry.path(), real / entry.path().filename());
      } else if (entry.is_regular_file(error)) {
        add_file(entry.path(), real / entry.path().filename());
      }
    }
  }

  fs::path root_;
  FolderListing listing_;
  std::set<std::string> seen_;
  std::deque<fs::path> links_;
};

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

Result<void> make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return failure(error.message());
  return {};
}

FolderListing list_files(const std::string& folder) { return FolderWalk().run(folder); }

}  // namespace gpuwhy
