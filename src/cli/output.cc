#include "cli/output.h"

#include <cstdio>

#include "base/escape.h"
#include "base/system.h"
#include "base/text.h"
#include "report/check_report.h"

namespace gpuwhy {
namespace {

bool takes_escape_codes(Stream stream) {
  return is_terminal(stream) && process_environment()["TERM"] != "dumb";
}

}  // namespace

Colours output_colours() {
  return takes_escape_codes(Stream::output) && process_environment()["NO_COLOR"].empty() ? Colours::on
                                                                                         : Colours::off;
}

bool can_redraw_errors() { return takes_escape_codes(Stream::error); }

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void complain(std::string_view message) {
  std::string text = "gpuwhy: ";
  for (const std::string_view line : split(message, '\n')) text += printable(line) + '\n';
  std::fputs(text.c_str(), stderr);
}

ExitStatus wrong_usage(const std::string& message, bool as_json) {
  complain(message);
  if (as_json) print(error_json("input.usage", message));
  return ExitStatus::bad_input;
}

}  // namespace gpuwhy
