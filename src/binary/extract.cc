#include "binary/extract.h"

#include <mutex>

#include "base/file.h"
#include "base/format.h"
#include "base/parallel.h"
#include "binary/reader.h"
#include "binary/unpack.h"

namespace gpuwhy {

Result<void> extract_images(Program& program, std::vector<Extraction>& jobs, const Progress& progress) {
  Result<void> result;
  std::mutex mutex;
  std::atomic<size_t> next = 0;
  UnpackBudget budget(program);
  parallel_workers(jobs.size(), [&] {
    Unpacker unpacker(budget);
    for (size_t index = next++; index < jobs.size() && !budget.is_spent(); index = next++) {
      Extraction& job = jobs[index];
      try {
        unpacker.open(*job.image);
        const ByteView bytes = unpacker.whole();
        // PTX is stored with a NUL and padding.
        const Result<void> written = write_file(
            job.path, job.image->kind == ImageKind::ptx ? bytes.text(0, bytes.size()) : bytes.bytes());
        job.is_written = written.has_value();
        if (!written) {
          const std::lock_guard lock(mutex);
          result = failure(formatted("cannot write {}: {}", job.path, written.error()));
          next = jobs.size();
        }
      } catch (const FormatError& error) {
        const std::lock_guard lock(mutex);
        report_damage(program, job.object, error.what());
      }
      progress(index + 1, jobs.size());
    }
  });
  return result;
}

}  // namespace gpuwhy
