#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "base/progress.h"

namespace gpuwhy {

// One line on standard error that says what is taking so long. It shows only on a terminal and only after a
// moment, and is wiped at the end.
class StatusLine {
 public:
  StatusLine();

  // Names the work now begun, and returns where to report its steps.
  Progress begin(std::string activity);
  // Wipes the line until the next begin(), so that something else can be printed.
  void pause();

 private:
  void redraw_until(const std::stop_token& stop);
  void wipe();

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::string activity_;
  bool is_shown_ = false;
  std::atomic<size_t> percent_ = 0;
  std::jthread painter_;  // last, so that it stops before the rest goes
};

}  // namespace gpuwhy
