#include "report/terminal.h"

#include <algorithm>
#include <array>

#include "base/escape.h"

namespace gpuwhy {
namespace {

size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

}  // namespace

Terminal& Terminal::add(std::string_view text, Colour colour) {
  constexpr std::array<const char*, 7> codes = {"",        "\33[1;31m", "\33[1;32m", "\33[1;33m",
                                                "\33[36m", "\33[1m",    "\33[2m"};
  const bool is_coloured = colours_ == Colours::on && colour != Colour::none;
  if (is_coloured) text_ += codes.at(static_cast<size_t>(colour));
  text_ += printable(text);
  if (is_coloured) text_ += "\33[0m";
  return *this;
}

void Terminal::line(std::string_view text, Colour colour) {
  add(text, colour);
  text_ += '\n';
}

void Terminal::table(std::vector<std::vector<std::string>> rows) {
  std::vector<bool> to_the_right;
  for (std::string& heading : rows.front()) {
    to_the_right.push_back(heading.ends_with('>'));
    if (to_the_right.back()) heading.pop_back();
  }
  std::vector<size_t> widths(to_the_right.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string text;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      text += "  ";
      text += to_the_right[column] ? padding + row[column] : row[column] + padding;
    }
    text.erase(text.find_last_not_of(' ') + 1);
    line(text, &row == rows.data() ? Colour::dim : Colour::none);
  }
}

}  // namespace gpuwhy
