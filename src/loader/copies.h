// Other copies of a library, in the places where people have them.
#pragma once

#include <string>
#include <vector>

#include "loader/process.h"

namespace gpuwhy {

class CopyFinder {
 public:
  CopyFinder(const Process& process, size_t first);

  // Those that the loader would take for `needer`, the nearest first. None is a stub.
  std::vector<std::string> copies_of(const std::string& name, const DynamicInfo& needer) const;
  // The same library under another number, as libcudart.so.13 is for libcudart.so.12.
  std::vector<std::string> other_numbers_of(const std::string& name) const;

 private:
  void add_pattern(std::string_view pattern, const Process& process, const std::vector<std::string>& roots);

  System& system_;
  std::vector<std::string> folders_;
};

}  // namespace gpuwhy
