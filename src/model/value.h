#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tandem {

// A longer value is never copied into a batch, and is compared by its digest.
constexpr size_t large_value_bytes = 1 << 20;
constexpr size_t digest_opening_bytes = 40;

// One column of one row: a view of bytes that somebody else owns.
class Value {
 public:
  // The numbers are stored in trails.
  enum class Form : uint8_t {
    not_sent = 0,  // the log left it out: unchanged in an after-image, unknown in a before-image
    null = 1,
    text = 2,     // the canonical text of the column's type
    bytes = 3,    // raw
    integer = 4,  // decimal digits
    real = 5,     // decimal text that reads back as the same floating-point number
    digest = 6,   // stands for a large value where rows are compared or reported; never in a trail
  };

  Value() = default;
  // The size fits in 32 bits, since no engine has values of 4 GB.
  Value(Form form, std::string_view content)
      : data_(content.data()), size_(static_cast<uint32_t>(content.size())), form_(form) {}

  static Value null() { return {Form::null, ""}; }

  Form form() const { return form_; }
  bool is_sent() const { return form_ != Form::not_sent; }
  bool is_null() const { return form_ == Form::null; }
  bool is_large() const { return size_ > large_value_bytes; }
  std::string_view content() const { return {data_, size_}; }

  // For people: like an SQL literal, on one line, and cut short if long.
  std::string describe() const;

  friend bool operator==(const Value& a, const Value& b) {
    return a.form_ == b.form_ && a.content() == b.content();
  }

 private:
  const char* data_ = "";
  uint32_t size_ = 0;
  Form form_ = Form::not_sent;
};

// The value's form (1 byte), size (8), SHA-256 (32) and first `digest_opening_bytes` bytes.
std::string digest_of(const Value& value);

// One value for each column of its table's schema, or empty where a change has no such image.
using Row = std::span<const Value>;

}  // namespace tandem
