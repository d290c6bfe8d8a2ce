#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace tandem {

// A place in one source's log. A snapshot or a target "at" a position has every commit at or before it.
struct Position {
  enum class Notation : uint8_t { decimal, lsn };

  uint64_t ordinal = 0;
  // How the source's own tools write it. Comparisons ignore it.
  Notation notation = Notation::decimal;

  static std::optional<Position> parse(std::string_view text);
  std::string to_string() const;

  void encode(std::string& out) const;
  static Position decode(ByteReader& in);

  friend bool operator==(Position a, Position b) { return a.ordinal == b.ordinal; }
  friend std::strong_ordering operator<=>(Position a, Position b) { return a.ordinal <=> b.ordinal; }
};

// Where a capture resumes.
struct Checkpoint {
  Position position;
  // Whatever else the engine needs to resume, or to notice that the log is no longer the same one.
  std::string token;

  void encode(std::string& out) const;
  static Checkpoint decode(ByteReader& in);
};

}  // namespace tandem
