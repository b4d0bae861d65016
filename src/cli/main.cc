#include <cstdio>
#include <exception>
#include <new>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "machine/load.h"
#include "machine/probe.h"

namespace gpuwhy {
namespace {

[[noreturn]] void run_helper(const std::vector<std::string>& words) {
  if (words.at(1) == "cuda") report_cuda();
  if (words.at(1) == "nvml") report_nvml();
  if (words.at(1) == "load") {
    report_loads(words.at(2), static_cast<int>(parse_decimal(words.at(3)).value_or(0)),
                 parse_decimal(words.at(4)).value_or(0));
  }
  finish_helper();
}

ExitStatus run(std::vector<std::string> words) {
  if (!words.empty() && words.front() == helper_flag) run_helper(words);
  const ExitStatus status = run_command_line(std::move(words));
  if (std::ferror(stdout) == 0) return status;
  complain("cannot write the report to standard output");
  return ExitStatus::bad_input;
}

}  // namespace
}  // namespace gpuwhy

int main(int count, char** words) {
  using gpuwhy::ExitStatus;
  try {
    return static_cast<int>(gpuwhy::run({words + 1, words + count}));
  } catch (const std::bad_alloc&) {
    std::fputs("gpuwhy: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuwhy: internal error: %s\n", error.what());
  }
  return static_cast<int>(ExitStatus::unknown);
}
