#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <string_view>

namespace tandem {

// Memory that is freed all at once, and that knows how much it has handed out. Not thread-safe.
class Arena : public std::pmr::memory_resource {
 public:
  Arena() = default;
  // Keeps `kept_bytes` allocated across clear(), since fresh memory from the system costs a fault per page.
  explicit Arena(size_t kept_bytes)
      : kept_(std::make_unique_for_overwrite<std::byte[]>(kept_bytes)), blocks_(kept_.get(), kept_bytes) {}

  size_t used_bytes() const { return used_bytes_; }

  std::string_view copy(std::string_view bytes) {
    if (bytes.empty()) return "";
    char* place = static_cast<char*>(allocate(bytes.size(), 1));
    bytes.copy(place, bytes.size());
    return {place, bytes.size()};
  }

  // Call between the rounds of a loop, when nothing allocated is in use. Frees only once it is worth it.
  void clear_if_large() {
    if (used_bytes_ > 1 << 16) clear();
  }

  // Frees everything. No destructor runs.
  void clear() {
    blocks_.release();
    used_bytes_ = 0;
  }

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    used_bytes_ += bytes;
    return blocks_.allocate(bytes, alignment);
  }
  void do_deallocate(void* /*place*/, size_t /*bytes*/, size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::unique_ptr<std::byte[]> kept_;
  std::pmr::monotonic_buffer_resource blocks_;
  size_t used_bytes_ = 0;
};

}  // namespace tandem
