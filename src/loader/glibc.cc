#include "loader/glibc.h"

#include <array>
#include <set>

#include "base/format.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/text.h"
#include "base/version.h"

namespace gpuwhy {
namespace {

struct Port {
  uint16_t machine;
  std::string_view interpreter;
  std::string_view triplet;
  std::string_view platform;
  uint32_t cache_flags;
};

const Port& port_of(const DynamicInfo& file) {
  static constexpr std::array<Port, 5> ports = {{
      {elf::machine_aarch64, "/lib/ld-linux-aarch64.so.1", "aarch64-linux-gnu", "aarch64", 0xA03},
      {3, "/lib/ld-linux.so.2", "i386-linux-gnu", "i686", 0x003},
      {21, "/lib64/ld64.so.2", "powerpc64le-linux-gnu", "power9", 0x503},
      {40, "/lib/ld-linux-armhf.so.3", "arm-linux-gnueabihf", "v7l", 0x903},
      {elf::machine_x86_64, "/lib64/ld-linux-x86-64.so.2", "x86_64-linux-gnu", "x86_64", 0x303},
  }};
  return *std::find_if(ports.begin(), ports.end() - 1,
                       [&](const Port& port) { return port.machine == file.machine; });
}

std::string bytes_of(const FileTree& tree, const std::string& path) {
  constexpr uint64_t largest_loader = 8 << 20;
  const Result<Region> file = tree.open(path);
  Buffer buffer;
  try {
    return file ? std::string(file->read_at_most(0, largest_loader, "loader", buffer).bytes()) : "";
  } catch (const FormatError&) {
    return {};
  }
}

// They are the only strings in it that look like "/usr/lib64/".
std::vector<std::string> system_folders_in(std::string_view loader) {
  constexpr size_t most = 16;
  std::vector<std::string> folders;
  const std::string_view ending("/\0", 2);
  for (size_t end = 0;
       folders.size() < most && (end = find_bytes(loader, ending, end + 1)) != std::string_view::npos;) {
    size_t start = end;
    while (start > 0 && loader[start - 1] > ' ' && loader[start - 1] <= '~') --start;
    const std::string_view folder = loader.substr(start, end - start);
    if (folder.starts_with('/') && contains(folder, "/lib")) add_once(folders, folder);
  }
  return folders;
}

// Only from 2.33 on does it state its version.
Version version_in(std::string_view loader) {
  constexpr std::string_view marker = " release version 2.";
  const size_t at = find_bytes(loader, marker);
  if (at == std::string_view::npos) return {2, 17};
  return Version::parse("2." + std::string(leading_digits(loader.substr(at + marker.size()))))
      .value_or(Version(2, 33));
}

// Up to 2.36: every choice among the names, in order, with the first name as the highest bit.
void add_legacy_subfolders(const std::vector<std::string>& names, std::vector<std::string>& subfolders) {
  for (size_t choice = (size_t{1} << names.size()) - 1; choice > 0; --choice) {
    std::string path;
    for (size_t index = 0; index < names.size(); ++index) {
      if ((choice >> (names.size() - 1 - index) & 1) != 0) path = join_path(path, names[index]);
    }
    add_once(subfolders, path);
  }
}

void read_configuration(const FileTree& tree, const std::string& path, std::set<FileId>& seen,
                        std::vector<std::string>& folders) {
  constexpr size_t most = 1000;
  if (seen.size() > most || !seen.insert(tree.find(path).id).second) return;
  const std::string text = tree.text_of(path);
  for (std::string_view line : split(text, '\n')) {
    line = trim(line.substr(0, line.find('#')));
    if (line.starts_with('/') && folders.size() < most) add_once(folders, tidy_path(line));
    if (!consume(line, "include ")) continue;
    line = trim(line);
    for (const std::string& file :
         tree.glob(line.starts_with('/') ? std::string(line) : join_path(parent_folder(path), line)))
      read_configuration(tree, file, seen, folders);
  }
}

}  // namespace

std::string interpreter_for(const DynamicInfo& file) {
  return file.interpreter.empty() ? std::string(port_of(file).interpreter) : file.interpreter;
}

Glibc describe_glibc(const FileTree& tree, const DynamicInfo& file, const CpuFeatures& cpu) {
  const Port& port = port_of(file);
  Glibc glibc{
      .path = interpreter_for(file), .platform = std::string(port.platform), .cache_flags = port.cache_flags};
  const std::string loader = bytes_of(tree, glibc.path);
  glibc.is_present = !loader.empty();
  glibc.system_folders = system_folders_in(loader);
  if (glibc.system_folders.empty()) {
    glibc.system_folders = {join_path("/lib", port.triplet),
                            join_path("/usr/lib", port.triplet),
                            "/lib64",
                            "/usr/lib64",
                            "/lib",
                            "/usr/lib"};
  }
  const std::string& first = glibc.system_folders.front();
  glibc.lib = first.substr(first.rfind("/lib") + 1);

  const Version version = version_in(loader);
  const bool is_x86_64 = file.machine == elf::machine_x86_64;
  if (is_x86_64 && cpu.is_intel && cpu.level >= 3) glibc.platform = "haswell";
  for (int level = cpu.level; is_x86_64 && version >= Version(2, 33) && level >= 2; --level)
    glibc.subfolders.push_back(formatted("glibc-hwcaps/x86-64-v{}", level));
  std::vector<std::string> legacy = {"tls", glibc.platform};
  if (is_x86_64 && cpu.is_intel && cpu.level >= 4) legacy.emplace_back("avx512_1");
  if (is_x86_64) legacy.emplace_back("x86_64");
  if (version < Version(2, 37)) add_legacy_subfolders(legacy, glibc.subfolders);
  glibc.subfolders.emplace_back();
  return glibc;
}

std::vector<std::string> configured_folders(const FileTree& tree) {
  std::set<FileId> seen;
  std::vector<std::string> folders;
  read_configuration(tree, "/etc/ld.so.conf", seen, folders);
  return folders;
}

}  // namespace gpuwhy
