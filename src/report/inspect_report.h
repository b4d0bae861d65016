// What `inspect` shows. Nothing here judges.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/program.h"
#include "report/terminal.h"

namespace gpuwhy {

// "x86-64 ELF library"
std::string describe_file(const Program& program);

enum class UnitRows { grouped, each };
void write_unit_table(const Program& program, UnitRows rows, Terminal& out);

struct KernelEntry {
  std::string_view symbol;
  std::string name;
  std::vector<std::string> targets;
};

// Sorted by name. `pattern` is matched against the name and the symbol.
std::vector<KernelEntry> list_kernels(const Program& program, std::string_view pattern);
void write_kernel_list(const std::vector<KernelEntry>& kernels, Terminal& out);

struct ListedImage {
  const Image* image;
  size_t object;
  bool is_ptx;
  size_t number;  // among the ELF files or among the PTX files
  std::string file_name;
};

// The images that cuobjdump lists, under its names for them.
std::vector<ListedImage> list_like_cuobjdump(const Program& program);
// Those, and after them every other cubin and PTX image, each with a distinct name that is safe to create.
std::vector<ListedImage> list_for_extraction(const Program& program);
void write_listing(const Program& program, const std::vector<ListedImage>& images, Terminal& out);

// Collects the files of one run into one object.
class InspectJson {
 public:
  InspectJson();
  InspectJson(const InspectJson&) = delete;
  InspectJson& operator=(const InspectJson&) = delete;
  ~InspectJson();

  void add_file(const Program& program);
  // These three add to the file added last.
  void add_units(const Program& program);
  void add_kernels(const std::vector<KernelEntry>& kernels);
  void add_names(const char* field, const std::vector<std::string>& names);
  void add_unreadable(const std::string& path, const std::string& message);
  std::string text() const;

 private:
  struct Document;
  std::unique_ptr<Document> document_;
};

}  // namespace gpuwhy
