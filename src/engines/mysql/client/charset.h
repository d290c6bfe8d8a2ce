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
  // It lasts as long as the process. The server is asked for the letters of any but the Unicode sets.
  static const Charset& named(Connection& connection, const std::string& name);

  // Nothing unless it is one of the Unicode sets.
  static std::optional<Charset> of_unicode(const std::string& name);

  // The result views `bytes` or `storage`. Nothing unless the server would turn it back into just these
  // bytes.
  std::optional<std::string_view> decode(std::string_view bytes, std::string& storage) const;

 private:
  void ask_for_letters(Connection& connection, const std::string& name);
  bool decode_units(std::string_view bytes, std::string& out) const;

  bool is_utf8_ = false;
  bool keeps_ascii_ = false;
  // Of UTF-16 and UTF-32.
  size_t unit_bytes_ = 0;
  bool is_little_endian_ = false;
  bool has_surrogates_ = false;
  // By a letter's bytes, as a number.
  std::unordered_map<uint32_t, std::string> letters_;
};

using CharsetLookup = std::function<const Charset&(const std::string& name)>;
// `connection` must outlive it.
CharsetLookup charsets_of(Connection& connection);

}  // namespace tandem::mysql
