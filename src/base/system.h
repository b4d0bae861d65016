// What the operating system says about this process.
#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace gpuwhy {

using Environment = std::map<std::string, std::string, std::less<>>;

enum class Stream { output, error };

Environment process_environment();
std::string own_executable();
// "x86-64" or "aarch64"
std::string own_cpu();
bool runs_on_windows();
size_t usable_cores();
bool is_terminal(Stream stream);

}  // namespace gpuwhy
