#include "binary/target.h"

#include "base/format.h"
#include "base/text.h"

namespace gpuwhy {

std::string Capability::dotted() const { return formatted("{}.{}", major_number(), minor_number()); }

std::string Capability::sm() const { return formatted("sm_{}", number); }

std::optional<Target> Target::parse(std::string_view text) {
  const std::string_view digits = leading_digits(text);
  const std::string_view letter = text.substr(digits.size());
  if (digits.size() < 2 || digits.size() > 3) return std::nullopt;
  const Capability capability{static_cast<int>(parse_decimal(digits).value_or(0))};
  if (!capability.is_plausible()) return std::nullopt;
  if (letter.empty()) return Target{capability, Suffix::none};
  if (letter == "a") return Target{capability, Suffix::exact};
  if (letter == "f") return Target{capability, Suffix::family};
  return std::nullopt;
}

std::string Target::text() const {
  const char* letter = suffix == Suffix::exact ? "a" : (suffix == Suffix::family ? "f" : "");
  return std::to_string(capability.number) + letter;
}

}  // namespace gpuwhy
