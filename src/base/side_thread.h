// One thread that takes job after job. A new thread for each short job is often left on its maker's core.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace gpuwhy {

class SideThread {
 public:
  SideThread();

  // Waits for the job before, and then starts this one.
  void start(std::function<void()> job);
  // The job's exception is thrown again here.
  void wait();

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::packaged_task<void()> job_;
  std::future<void> result_;
  std::jthread thread_;  // the last, so that it ends first
};

}  // namespace gpuwhy
