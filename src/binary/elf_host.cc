// An ELF program, library or object as a HostFile.
#include <algorithm>

#include "base/format.h"
#include "binary/elf.h"
#include "binary/host_file.h"
#include "binary/limits.h"

namespace gpuwhy {
namespace {

constexpr uint64_t tag_needed = 1, tag_strings = 5, tag_soname = 14, tag_flags = 0x6FFFFFFB;
constexpr uint64_t flag_pie = 0x8000000;
constexpr uint64_t longest_symbol = 256;  // the names that matter here are all short

std::string cpu_name(uint16_t machine) {
  switch (machine) {
    case 3: return "x86";
    case 21: return "ppc64le";
    case 40: return "arm";
    case elf::machine_x86_64: return "x86-64";
    case elf::machine_aarch64: return "aarch64";
    default: return formatted("machine {}", machine);
  }
}

class ElfHost final : public HostFile {
 public:
  explicit ElfHost(const Region& file) : elf_(file) {
    cpu = cpu_name(elf_.header().machine);
    sections_are_named = !elf_.sections().empty();
    for (const ElfSection& section : elf_.sections()) add_section(section);
    // Separate debug files keep the segment table, but not what it describes.
    const bool has_contents = !sections_are_named || !sections.empty();
    for (const ElfSegment& segment : elf_.segments()) {
      if (has_contents) add_segment(segment);
    }
    role = find_role();
  }

  HostLinks links() const override {
    HostLinks links;
    const auto strings_tag = std::ranges::find(tags_, tag_strings, &Tag::first);
    if (strings_tag == tags_.end()) return links;
    const std::optional<Region> strings = elf_.loaded_at(strings_tag->second);
    if (!strings) throw FormatError("ELF dynamic section", tags_origin_, "its names lie outside the file");
    Buffer buffer;
    for (const auto& [tag, value] : tags_) {
      if (tag != tag_needed && tag != tag_soname) continue;
      std::string name(strings->read_at_most(value, limits::name_length, "library name", buffer).c_string(0));
      (tag == tag_soname ? links.soname : links.needed_libraries.emplace_back()) = std::move(name);
    }
    return links;
  }

  void for_each_import(const std::function<void(std::string_view)>& visit) const override {
    const ElfSection* table = elf_.section_of_type(elf::section_dynsym);
    if (table == nullptr) return;
    elf_.for_each_symbol(*table, [&](const ElfSymbol& symbol) {
      if (!symbol.defined && symbol.binding == elf::binding_global) visit(symbol.name_up_to(longest_symbol));
    });
  }

  std::vector<uint64_t> functions(const std::function<bool(std::string_view)>& wanted) const override {
    std::vector<uint64_t> addresses;
    const ElfSection* table = elf_.section_of_type(elf::section_symtab);
    if (table == nullptr) return addresses;
    elf_.for_each_symbol(*table, [&](const ElfSymbol& symbol) {
      if (symbol.defined && symbol.type == elf::symbol_function &&
          wanted(symbol.name_up_to(longest_symbol))) {
        addresses.push_back(symbol.value);
      }
    });
    return addresses;
  }

  void relocate(std::map<uint64_t, uint64_t>& pointers) const override {
    const ElfSection* table = elf_.section_named(".rela.dyn");
    if (table == nullptr || !elf_.header().is_64_bit) return;
    constexpr uint64_t record_size = 24;
    Buffer buffer;
    const ByteView records = elf_.contents(*table, "ELF relocations").read_all("ELF relocations", buffer);
    for (uint64_t at = 0; records.has(at, record_size); at += record_size) {
      const auto pointer = pointers.find(records.u64(at));
      if (pointer != pointers.end()) pointer->second = records.u64(at + 16);
    }
  }

 private:
  using Tag = std::pair<uint64_t, uint64_t>;

  void add_section(const ElfSection& section) {
    if (section.type == 0 || section.type == elf::section_nobits) return;
    const Region bytes = elf_.contents(section, "ELF section");
    if (const auto use = gpu_section_use(elf_.name_of(section))) {
      sections.push_back({*use, bytes, section.address});
    } else if (section.type == elf::section_progbits && (section.flags & elf::flag_alloc) != 0) {
      const bool is_code = (section.flags & elf::flag_execute) != 0;
      sections.push_back({is_code ? HostSection::Use::code : HostSection::Use::data, bytes, section.address});
    }
  }

  void add_segment(const ElfSegment& segment) {
    if (segment.size == 0 || (segment.type != elf::segment_load && segment.type != elf::segment_dynamic))
      return;
    const Region bytes = elf_.bytes().slice(segment.offset, segment.size, "ELF segment");
    if (segment.type == elf::segment_dynamic) {
      if (tags_.empty()) read_tags(bytes);
    } else if (!sections_are_named) {
      // Older linkers put read-only data in the code segment.
      sections.push_back({HostSection::Use::data, bytes, segment.address});
      if (segment.executable) sections.push_back({HostSection::Use::code, bytes, segment.address});
    }
  }

  void read_tags(const Region& dynamic) {
    constexpr uint64_t most_tags = 4096;
    const uint64_t word = elf_.header().is_64_bit ? 8 : 4;
    Buffer buffer;
    const ByteView bytes = dynamic.read_at_most(0, most_tags * 2 * word, "ELF dynamic section", buffer);
    const auto word_at = [&](uint64_t at) { return word == 8 ? bytes.u64(at) : bytes.u32(at); };
    tags_origin_ = bytes.origin();
    for (uint64_t at = 0; bytes.has(at, 2 * word) && word_at(at) != 0; at += 2 * word) {
      tags_.emplace_back(word_at(at), word_at(at + word));
    }
  }

  FileRole find_role() const {
    if (elf_.header().type == elf::type_object) return FileRole::link_input;
    const auto marks_pie = [](const Tag& tag) {
      return tag.first == tag_flags && (tag.second & flag_pie) != 0;
    };
    // Older linkers do not mark a position-independent program.
    const bool looks_like_one =
        std::ranges::count(elf_.segments(), elf::segment_interpreter, &ElfSegment::type) > 0 &&
        std::ranges::count(tags_, tag_soname, &Tag::first) == 0;
    const bool is_program =
        looks_like_one || elf_.header().type == elf::type_program || std::ranges::any_of(tags_, marks_pie);
    return is_program ? FileRole::program : FileRole::library;
  }

  ElfFile elf_;
  std::vector<Tag> tags_;
  uint64_t tags_origin_ = 0;
};

}  // namespace

std::unique_ptr<HostFile> open_elf_host(const Region& file) { return std::make_unique<ElfHost>(file); }

}  // namespace gpuwhy
