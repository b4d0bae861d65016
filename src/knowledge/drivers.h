// Driver branches, and the CUDA and PTX versions that each understands.
#pragma once

#include <optional>
#include <vector>

#include "base/version.h"

namespace gpuwhy {

struct DriverBranch {
  Version branch;
  Version cuda;
  Version ptx;
  // The first release that NVIDIA documents for that CUDA version; the branch's number where there is none.
  Version first_linux;
  Version first_windows;

  const Version& first_release(bool on_windows) const { return on_windows ? first_windows : first_linux; }
};

// Oldest first.
const std::vector<DriverBranch>& driver_branches();

// The branch that a release belongs to; the nearest one for a release outside the table.
const DriverBranch& branch_of(const Version& driver);
bool is_newer_than_tables(const Version& driver);

// Null if that is newer than the tables.
const DriverBranch* oldest_branch_for_cuda(const Version& cuda);

// From CUDA 11 on, a driver starts programs from any toolkit of its major version.
Version newest_toolkit_started_by(const Version& driver_cuda);

// Past the tables, these two go by the pattern that has held since CUDA 11: X.Y writes PTX .Y.
Version newest_ptx_of(const Version& cuda);
Version oldest_cuda_for_ptx(const Version& ptx);

}  // namespace gpuwhy
