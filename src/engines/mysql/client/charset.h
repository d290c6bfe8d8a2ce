#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// Turns a character set's bytes into UTF-8, just as its server does. Thread-safe.
class Charset {
 public:
  // The result lasts as long as the process. For a non-Unicode set, the server is asked for its characters.
  static const Charset& named(Connection& connection, const std::string& name);

  // Nothing unless `name` is a Unicode character set.
  static std::optional<Charset> of_unicode(const std::string& name);

  // The result views `bytes` or `storage`. Nothing unless the server would convert it back to the same bytes.
  std::optional<std::string_view> decode(std::string_view bytes, std::string& storage) const;

 private:
  void load_characters(Connection& connection, const std::string& name);
  bool decode_units(std::string_view bytes, std::string& out) const;

  bool is_utf8_ = false;
  bool keeps_ascii_ = false;
  // The size of a code unit in UTF-16 or UTF-32; else 0.
  size_t unit_bytes_ = 0;
  bool is_little_endian_ = false;
  bool has_surrogates_ = false;
  // Each character in UTF-8, by its bytes in this set read as a big-endian number.
  std::unordered_map<uint32_t, std::string> characters_;
};

using CharsetLookup = std::function<const Charset&(const std::string& name)>;
// `connection` must outlive the result.
CharsetLookup charsets_of(Connection& connection);

}  // namespace tandem::mysql
