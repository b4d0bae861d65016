#include "knowledge/table.h"

#include <algorithm>
#include <stdexcept>

#include "base/format.h"
#include "base/text.h"

namespace gpuwhy {

TableRow::TableRow(const std::vector<std::string_view>& columns, std::string_view line)
    : columns_(columns), cells_(split(line, '\t')) {
  if (cells_.size() != columns_.size())
    throw std::logic_error(formatted("wrong number of cells in: {}", line));
}

std::string_view TableRow::text(std::string_view column) const {
  const std::string_view cell =
      cells_.at(static_cast<size_t>(std::ranges::find(columns_, column) - columns_.begin()));
  return cell == "-" ? "" : cell;
}

std::optional<Version> TableRow::optional_version(std::string_view column) const {
  return text(column).empty() ? std::nullopt : std::optional(version(column));
}

Version TableRow::version(std::string_view column) const {
  const std::optional<Version> version = Version::parse(text(column));
  if (!version) throw std::logic_error(formatted("'{}' in column {} is no version", text(column), column));
  return *version;
}

Capability TableRow::capability(std::string_view column) const {
  const Version dotted = optional_version(column).value_or(Version());
  return {dotted.major_number() * 10 + dotted.minor_number()};
}

void for_each_row(std::string_view table, const std::function<void(const TableRow&)>& visit) {
  const std::vector<std::string_view> lines = split(trim(embedded_table(table)), '\n');
  const std::vector<std::string_view> columns = split(trim(lines.front()), '\t');
  for (size_t line = 1; line < lines.size(); ++line) visit(TableRow(columns, trim(lines[line])));
}

}  // namespace gpuwhy
