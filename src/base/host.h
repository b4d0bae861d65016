// What only the running system can tell.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace gpuwhy {

// Also of a file in /proc or /sys, whose size says nothing. Empty if it cannot be read; cut at 1 MiB.
std::string read_small_file(const std::string& path);
// Replaces the file in one step, so that it is never seen half written.
Result<void> replace_file(const std::string& path, std::string_view bytes);

bool can_read_and_write(const std::string& path);
bool is_administrator();
std::string user_name();
std::string host_name();
std::string kernel_release();
std::string own_libc_version();

struct FolderState {
  bool is_writable = false;
  bool can_execute = true;
  uint64_t free_bytes = 0;
};
FolderState state_of_folder(const std::string& path);

// A new folder, which goes with all that is in it when this does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  // Empty if it could not be made.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace gpuwhy
