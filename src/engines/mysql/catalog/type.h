#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engines/mysql/client/sql.h"
#include "model/portable_type.h"

namespace tandem::mysql {

// A column's type, as SHOW CREATE TABLE or a Column's native type has it.
struct Type {
  // `real` is a double. `json` is only MySQL's, which is not stored as text.
  enum class Kind {
    unknown,
    integer,
    year,
    bit,
    decimal,
    single,
    real,
    date,
    time,
    datetime,
    timestamp,
    text,
    enumeration,
    set,
    json,
    bytes,
    geometry,
    uuid,
    address
  };

  // Reads up to the end of the character set and collation, if it has them.
  static Type parse(Words& words);
  static Type of(const Column& column);
  // A rule's result may have a standard name for its type.
  static std::string declaration_for(const std::string& computed_type);

  bool has_charset() const { return kind == Kind::text || kind == Kind::enumeration || kind == Kind::set; }
  // Without what says only how values are shown or sorted.
  std::string native_name() const;
  LogicalType logical() const;
  PortableType portable() const;
  // Whether each value of this type is the same value in the other, or is refused by it.
  bool is_kept_by(const Type& other) const;
  // The same, with none refused.
  bool widens_to(const Type& other) const;

  Kind kind = Kind::unknown;
  std::string name;
  // A length, or a number's digits or bits, or a time's places.
  int64_t size = 0;
  int64_t scale = 0;
  bool is_unsigned = false;
  // MariaDB's JSON is text with a check.
  bool is_checked_as_json = false;
  std::vector<std::string> labels;
  std::string charset;
  std::string collation;
};

// As Portability::declare.
Column declare(const PortableType& type, ColumnUse use);

}  // namespace tandem::mysql
