// What every terminal report is written with. All text goes through printable(), so none can steer the
// terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

enum class Colour { none, red, green, yellow, cyan, bold, dim };
enum class Colours { off, on };

class Terminal {
 public:
  explicit Terminal(Colours colours) : colours_(colours) {}

  Terminal& add(std::string_view text, Colour colour = Colour::none);
  void line(std::string_view text = "", Colour colour = Colour::none);
  // The first row is the heading. A column whose heading ends in ">" is aligned to the right.
  void table(std::vector<std::vector<std::string>> rows);

  const std::string& text() const { return text_; }

 private:
  Colours colours_;
  std::string text_;
};

}  // namespace gpuwhy
