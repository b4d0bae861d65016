#include "base/demangle.h"

#include <optional>

#include "base/text.h"

// The demangler of libstdc++, in the form that hands over its output in pieces. A short name can expand
// exponentially, and abi::__cxa_demangle offers no way to stop it.
extern "C" int
__gcclibcxx_demangle_callback(  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
    const char* symbol, void (*write)(const char*, size_t, void*), void* context);

namespace gpuwhy {
namespace {

constexpr size_t longest_output = 64 << 10;
struct TooLong {};

void append_piece(const char* piece, size_t size, void* context) {
  auto& text = *static_cast<std::string*>(context);
  if (text.append(piece, size).size() > longest_output) throw TooLong{};  // the demangler holds no memory
}

std::optional<std::string> in_full(const std::string& symbol) {
  std::string text;
  try {
    if (__gcclibcxx_demangle_callback(symbol.c_str(), append_piece, &text) == 0) return text;
  } catch (const TooLong&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// The demangler refuses symbols of over 1,024 bytes, which template kernels reach.
std::optional<std::string> qualified_name_only(std::string_view symbol) {
  consume(symbol, "_Z");
  const bool nested = consume(symbol, "N");
  std::string name;
  do {
    consume(symbol, "L");
    const std::string_view digits = leading_digits(symbol);
    const std::optional<uint64_t> length = parse_decimal(digits);
    if (!length || *length > symbol.size() - digits.size()) break;
    const std::string_view part = symbol.substr(digits.size(), *length);
    name.append(name.empty() ? "" : "::")
        .append(part.starts_with("_GLOBAL__N") ? "(anonymous namespace)" : part);
    symbol.remove_prefix(digits.size() + *length);
  } while (nested);
  if (name.empty()) return std::nullopt;
  return name + (symbol.starts_with('I') ? "<...>" : "(...)");
}

// nvcc renames a file's own kernels in relocatable code to __nv_static_<length>_<module>_<symbol>.
std::string_view without_module_prefix(std::string_view symbol) {
  std::string_view rest = symbol;
  if (!consume(rest, "__nv_static_")) return symbol;
  const std::string_view digits = leading_digits(rest);
  const std::optional<uint64_t> length = parse_decimal(digits);
  if (!length || *length > rest.size() || digits.size() + *length + 2 >= rest.size()) return symbol;
  return rest.substr(digits.size() + *length + 2);
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(without_module_prefix(symbol));
  if (!name.starts_with("_Z")) return name;
  if (std::optional<std::string> text = in_full(name)) return *std::move(text);
  return qualified_name_only(name).value_or(name);
}

}  // namespace gpuwhy
