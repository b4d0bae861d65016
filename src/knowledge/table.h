// The tab-separated tables of data/, which are compiled in.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/version.h"
#include "binary/target.h"

namespace gpuwhy {

std::string_view embedded_table(std::string_view name);

// A cell of "-" is empty. A missing column or a malformed cell is our own bug, and throws std::logic_error.
class TableRow {
 public:
  TableRow(const std::vector<std::string_view>& columns, std::string_view line);

  std::string_view text(std::string_view column) const;
  bool yes(std::string_view column) const { return text(column) == "yes"; }
  std::optional<Version> optional_version(std::string_view column) const;
  Version version(std::string_view column) const;
  Capability capability(std::string_view column) const;

 private:
  const std::vector<std::string_view>& columns_;
  std::vector<std::string_view> cells_;
};

void for_each_row(std::string_view table, const std::function<void(const TableRow&)>& visit);

template <typename Parse>
auto load_table(std::string_view table, Parse parse) {
  std::vector<std::invoke_result_t<Parse, const TableRow&>> rows;
  for_each_row(table, [&](const TableRow& row) { rows.push_back(parse(row)); });
  return rows;
}

}  // namespace gpuwhy
