#include "knowledge/drivers.h"

#include <algorithm>

#include "knowledge/table.h"

namespace gpuwhy {
namespace {

constexpr int cuda_major_minus_ptx_major = 4;

const DriverBranch& last_branch_up_to(const Version& version, Version DriverBranch::*column) {
  const auto after = std::ranges::upper_bound(driver_branches(), version, {}, column);
  return after == driver_branches().begin() ? *after : *std::prev(after);
}

}  // namespace

const std::vector<DriverBranch>& driver_branches() {
  static const auto rows = load_table("drivers", [](const TableRow& row) {
    const Version branch = row.version("branch");
    return DriverBranch{.branch = branch,
                        .cuda = row.version("cuda"),
                        .ptx = row.version("ptx"),
                        .first_linux = row.optional_version("first_linux").value_or(branch),
                        .first_windows = row.optional_version("first_windows").value_or(branch)};
  });
  return rows;
}

const DriverBranch& branch_of(const Version& driver) {
  return last_branch_up_to(driver, &DriverBranch::branch);
}

bool is_newer_than_tables(const Version& driver) {
  constexpr int numbers_in_a_branch = 5;  // Windows releases run up to four above the branch's own
  return driver.major_number() >= driver_branches().back().branch.major_number() + numbers_in_a_branch;
}

const DriverBranch* oldest_branch_for_cuda(const Version& cuda) {
  const auto found = std::ranges::lower_bound(driver_branches(), cuda, {}, &DriverBranch::cuda);
  return found != driver_branches().end() ? &*found : nullptr;
}

Version newest_toolkit_started_by(const Version& driver_cuda) {
  Version newest = driver_cuda;
  for (const DriverBranch& branch : driver_branches()) {
    if (newest.major_number() >= 11 && branch.cuda.major_number() == newest.major_number())
      newest = std::max(newest, branch.cuda);
  }
  return newest;
}

Version newest_ptx_of(const Version& cuda) {
  if (cuda <= driver_branches().back().cuda) return last_branch_up_to(cuda, &DriverBranch::cuda).ptx;
  return {cuda.major_number() - cuda_major_minus_ptx_major, cuda.minor_number()};
}

Version oldest_cuda_for_ptx(const Version& ptx) {
  const auto found = std::ranges::lower_bound(driver_branches(), ptx, {}, &DriverBranch::ptx);
  if (found != driver_branches().end()) return found->cuda;
  return {ptx.major_number() + cuda_major_minus_ptx_major, ptx.minor_number()};
}

}  // namespace gpuwhy
