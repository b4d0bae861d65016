#include "knowledge/cuda_errors.h"

#include "base/format.h"
#include "knowledge/table.h"

namespace gpuwhy {

std::string describe_cuda_error(int number) {
  std::string text = formatted("CUDA error {}", number);
  for_each_row("cuda_errors", [&](const TableRow& row) {
    if (row.text("number") == std::to_string(number))
      text = formatted("\"{}\" ({})", row.text("message"), number);
  });
  return text;
}

}  // namespace gpuwhy
