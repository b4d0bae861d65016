// Whether a unit that does not load is a mistake. Vendor libraries ship units for one architecture each and
// choose among them at run time, and no file records that, so it is inferred from the shape of the whole.
#pragma once

#include <bitset>
#include <vector>

#include "rules/finding.h"
#include "rules/image_choice.h"

namespace gpuwhy {

// The first that fits is the one that counts.
enum class Excuse {
  specific,  // has only `a` or `f` targets
  named,     // its kernels are named after an architecture
  dispatch,  // the file would work on no GPU unless it chose
  twin,      // its kernels are all in units that load
  floor,     // serves every newer GPU, so probably uses a feature that this one lacks
  none,
};

// What the excuses rest on. It depends on the file alone.
class Intent {
 public:
  explicit Intent(const Program& program);

  // The units that decide the verdict: those with kernels, and loose ones only where there are no others.
  const std::vector<size_t>& judged_units() const { return judged_; }
  bool judges_loose_units() const { return loose_only_; }
  bool is_dispatching() const { return dispatching_; }
  // Among the units with cubins for the most generations.
  bool is_core(size_t unit) const { return shapes_[unit].span == core_span_; }

  // One for each unit; it means something only for a judged unit that is refused.
  std::vector<Excuse> excuses(const std::vector<Fate>& fates, Capability gpu) const;
  // True of a library that picks kernels by GPU, and reaches this GPU only through PTX.
  bool predates_gpu(const std::vector<Fate>& fates) const;
  Severity severity_of(Excuse excuse) const;
  // True of NVIDIA's own libraries, and of others that are large and may ask which GPU they have.
  bool leaves_kernels_out_on_purpose() const;
  // True of a program that never asks which GPU it has, and has no library that could ask for it.
  bool cannot_be_choosing() const { return cannot_be_choosing_; }

 private:
  using Coverage = std::bitset<128>;  // of architectures(), by index
  struct Shape {
    Coverage coverage;
    size_t span = 0;  // how many major versions it has cubins for
    Excuse excuse = Excuse::none;
  };

  void choose_judged_units();
  void measure_shapes();
  Excuse standing_excuse(size_t unit, const Coverage& core_coverage) const;
  bool is_for_one_generation(size_t unit) const { return shapes_[unit].span == 1 && !is_core(unit); }
  bool has_spare_ptx(size_t unit, const Fate& fate, bool has_own_variant) const;
  std::vector<Coverage> cores_that_load(const std::vector<Fate>& fates) const;
  bool is_floor(size_t unit, const std::vector<Coverage>& loading_cores, Capability gpu) const;

  const Program& program_;
  std::vector<size_t> judged_;
  std::vector<Shape> shapes_;
  size_t core_span_ = 0;
  bool is_vendor_library_ = false;
  bool loose_only_ = false;
  bool dispatching_ = false;
  bool cannot_be_choosing_ = false;
};

}  // namespace gpuwhy
