#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system.h"

namespace gpuwhy {

struct ChildExit {
  enum class How { finished, failed, timed_out };
  How how = How::finished;
  std::string detail;  // completes "the child ...", unless it finished
};

enum class Errors { discarded, with_output };

// Runs `command` with no input. `on_line` gets each line of its output, and
// returns whether that line was progress. After `patience` without progress, the child and all that it
// started are killed.
ChildExit run_child(const std::vector<std::string>& command, const Environment& environment,
                    std::chrono::milliseconds patience, const std::function<bool(std::string_view)>& on_line,
                    Errors errors = Errors::discarded);

}  // namespace gpuwhy
