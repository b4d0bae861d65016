#include "base/region.h"

#include <algorithm>

#include "base/parallel.h"

namespace gpuwhy {
namespace {

template <typename Bytes>
class MemorySource final : public Source {
 public:
  explicit MemorySource(Bytes bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.size(); }
  void copy(uint64_t offset, size_t size, char* into) const override { bytes_.copy(into, size, offset); }

 private:
  Bytes bytes_;
};

class PartSource final : public Source {
 public:
  PartSource(std::shared_ptr<const Source> whole, uint64_t start, uint64_t size)
      : whole_(std::move(whole)), start_(start), size_(size) {}

  uint64_t size() const override { return size_; }
  void copy(uint64_t offset, size_t size, char* into) const override {
    whole_->copy(start_ + offset, size, into);
  }

 private:
  std::shared_ptr<const Source> whole_;
  uint64_t start_;
  uint64_t size_;
};

}  // namespace

char* Buffer::reserve(size_t size, size_t keep) {
  if (size > capacity_ || !bytes_) {
    auto larger = std::make_unique_for_overwrite<char[]>(size);  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(bytes_.get(), keep, larger.get());
    bytes_ = std::move(larger);
    capacity_ = size;
  }
  return bytes_.get();
}

Region Region::of_memory(std::string bytes) {
  return Region(std::make_shared<MemorySource<std::string>>(std::move(bytes)));
}

Region Region::of_borrowed(std::string_view bytes) {
  return Region(std::make_shared<MemorySource<std::string_view>>(bytes));
}

Region Region::of_part(const Region& whole, uint64_t offset, uint64_t size) {
  return Region(
      std::make_shared<PartSource>(whole.source_, whole.slice(offset, size, "member").origin_, size));
}

Region Region::slice(uint64_t offset, uint64_t size, const char* structure) const {
  if (!has(offset, size)) throw_out_of_bounds(structure, origin_, size_, offset, size);
  Region part = *this;
  part.origin_ += offset;
  part.size_ = size;
  return part;
}

ByteView Region::read(uint64_t offset, uint64_t size, const char* structure, Buffer& buffer) const {
  if (!has(offset, size)) throw_out_of_bounds(structure, origin_, size_, offset, size);
  char* bytes = buffer.reserve(size);
  if (size > 0) source_->copy(origin_ + offset, size, bytes);
  return {{bytes, size}, structure, origin_ + offset};
}

ByteView Region::read_at_most(uint64_t offset, uint64_t size, const char* structure, Buffer& buffer) const {
  return read(offset, std::min(size, size_ - std::min(offset, size_)), structure, buffer);
}

void Region::scan(uint64_t overlap, const std::function<void(const ByteView&)>& visit) const {
  constexpr uint64_t piece = 256 << 10;  // stays in a core's cache between the copy and the search
  constexpr uint64_t stretch = 16 * piece;
  parallel_for(align_up(size_, stretch) / stretch, [&](size_t index) {
    Buffer buffer;
    const uint64_t end = std::min(size_, (index + 1) * stretch);
    for (uint64_t at = index * stretch; at < end; at += piece) {
      visit(read_at_most(at, piece + overlap, "section", buffer));
    }
  });
}

}  // namespace gpuwhy
