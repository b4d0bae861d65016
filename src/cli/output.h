// The program's two streams.
#pragma once

#include <string>
#include <string_view>

#include "cli/commands.h"
#include "report/terminal.h"

namespace gpuwhy {

// On for a terminal, unless NO_COLOR is set or TERM is dumb.
Colours output_colours();
bool can_redraw_errors();

void print(std::string_view text);
// On standard error. Line feeds are kept, and other control characters are not.
void complain(std::string_view message);
ExitStatus wrong_usage(const std::string& message, bool as_json);

}  // namespace gpuwhy
