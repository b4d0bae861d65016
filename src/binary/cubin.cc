#include "binary/cubin.h"

#include <algorithm>

#include "base/text.h"
#include "binary/elf.h"
#include "binary/symbol_collector.h"

namespace gpuwhy {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t other_is_kernel = 0x10;
constexpr uint8_t symbol_device_variable = 13;

ElfHeader checked(const ElfHeader& header) {
  if (header.machine != elf::machine_cuda)
    throw FormatError("ELF header", 0, "it is not code for an NVIDIA GPU");
  return header;
}

std::optional<Version> toolkit_in_header(const ElfHeader& header) {
  if (header.abi_version > 7 || header.version < 30 || header.version > 129) return std::nullopt;
  return Version(static_cast<int>(header.version / 10), static_cast<int>(header.version % 10));
}

// The word after `label` in the tool's note: "release 13.0," or "-arch sm_100f ".
std::string_view word_after(std::string_view note, std::string_view label) {
  const size_t at = note.find(label);
  if (at == std::string_view::npos) return {};
  note.remove_prefix(at + label.size());
  return note.substr(0, note.find_first_of(", \0"sv));
}

bool compat_records_say_exact(const ByteView& records) {
  constexpr uint8_t attribute_exact = 9, format_byte = 2, format_sized = 4;
  for (uint64_t at = 0; records.has(at, 4);
       at += 4 + (records.u8(at) == format_sized ? records.u16(at + 2) : 0U)) {
    if (records.u8(at) == format_byte && records.u8(at + 1) == attribute_exact)
      return records.u8(at + 2) == 1;
  }
  return false;
}

void read_abi_7_identity(const ElfHeader& header, CubinContents& contents) {
  const Capability capability{static_cast<int>(header.flags & 0xFF)};
  // Cubins for older GPUs use the same bit for something else.
  const bool exact = capability.number == 90 && (header.flags & 0x800) != 0;
  contents.target = {capability, exact ? Suffix::exact : Suffix::none};
  contents.toolkit = toolkit_in_header(header);
}

void read_abi_8_identity(const ElfFile& file, CubinContents& contents) {
  Buffer buffer;
  const auto section = [&](std::string_view name) {
    const ElfSection* found = file.section_named(name);
    return found != nullptr ? file.contents(*found, "cubin note").read_all("cubin note", buffer) : ByteView();
  };
  contents.target.capability = {static_cast<int>(file.header().flags >> 8 & 0xFF)};
  const std::string_view tool = section(".note.nv.tkinfo").bytes();
  contents.toolkit = Version::parse(word_after(tool, "release "));
  if (const auto asked = Target::parse(word_after(tool, "-arch sm_"))) contents.target.suffix = asked->suffix;
  const bool flag_means_exact = contents.toolkit && contents.toolkit->major_number() == 12;
  if ((flag_means_exact && (file.header().flags & 0x8) != 0) ||
      compat_records_say_exact(section(".nv.compat"))) {
    contents.target.suffix = Suffix::exact;
  }
}

void check_nothing_is_cut_off(const ElfFile& file) {
  if (file.sections().empty()) throw FormatError("ELF section table", 0, "it is missing");
  for (const ElfSection& section : file.sections()) {
    if (section.type == elf::section_progbits) file.contents(section, "ELF section");
  }
}

Symbols read_symbol_table(const ElfFile& file) {
  SymbolCollector collector(file.bytes().size());
  const ElfSection* table = file.section_of_type(elf::section_symtab);
  if (table == nullptr) return {};
  file.for_each_symbol(*table, [&](const ElfSymbol& symbol) {
    const bool is_function = symbol.type == elf::symbol_function;
    const bool is_variable = symbol.type == elf::symbol_object || symbol.type == symbol_device_variable;
    if (!is_function && !is_variable) return;
    if (!symbol.defined) {
      if (symbol.binding == elf::binding_global) collector.add(&Symbols::imported, symbol.name());
    } else if (is_function && (symbol.other & other_is_kernel) != 0) {
      collector.add(&Symbols::kernels, symbol.name());
    } else {
      if (is_variable) collector.add(&Symbols::variables, symbol.name());
      if (symbol.binding != elf::binding_local) collector.add(&Symbols::exported, symbol.name());
    }
  });
  return collector.finish();
}

// The table of symbol names comes next, and opens with the same names. Runs of NULs occur inside the table.
std::optional<std::string_view> leading_section_names(Unpacker& image, const ElfHeader& header) {
  constexpr std::string_view opening = "\0.shstrtab\0.strtab\0.symtab\0"sv;
  uint64_t searched = header.size() + opening.size();
  for (uint64_t size = 1024 + uint64_t{400} * header.section_count;; size *= 3) {
    const std::string_view bytes = image.first(size).bytes();
    if (!bytes.substr(header.size()).starts_with(opening)) return std::nullopt;
    const size_t end = find_bytes(bytes, opening, searched);
    if (end != std::string_view::npos) return bytes.substr(header.size(), end - header.size());
    if (bytes.size() < size) return std::nullopt;
    searched = bytes.size() - opening.size() + 1;
  }
}

}  // namespace

CubinContents read_cubin(const Region& cubin) {
  const ElfFile file(cubin);
  const ElfHeader header = checked(file.header());
  check_nothing_is_cut_off(file);
  CubinContents contents;
  if (header.abi_version <= 7) {
    read_abi_7_identity(header, contents);
  } else {
    read_abi_8_identity(file, contents);
  }
  contents.is_relocatable = header.type == elf::type_object;
  contents.symbols = read_symbol_table(file);
  return contents;
}

std::optional<CubinContents> read_cubin_start(Unpacker& image) {
  const ByteView start = image.first(ElfHeader::largest_size);
  const ElfHeader header = checked(ElfHeader::parse(start.slice(0, start.size(), "ELF header")));
  const std::optional<std::string_view> names = leading_section_names(image, header);
  if (!names) return std::nullopt;

  CubinContents contents;
  if (header.abi_version <= 7) read_abi_7_identity(header, contents);
  SymbolCollector collector(names->size());
  constexpr std::string_view parameters = "\0.nv.constant0."sv;
  const ByteView table(*names, "ELF section names", header.size());
  for (size_t at = 0; (at = find_bytes(*names, parameters, at)) != std::string_view::npos;) {
    at += parameters.size();
    collector.add(&Symbols::kernels, table.text(at, table.size()));
  }
  contents.symbols = collector.finish();
  if (contains(table.bytes().substr(0, 256), "\0.note.nv.cuinfo\0"sv))
    contents.toolkit = Version(13);  // or later
  // Code with no kernel is either device functions or a convention that we do not know.
  if (contents.symbols.kernels.empty() && find_bytes(*names, "\0.text."sv) != std::string_view::npos)
    return std::nullopt;
  return contents;
}

}  // namespace gpuwhy
