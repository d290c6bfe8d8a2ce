#pragma once

#include <string>

#include "base/bytes.h"
#include "model/table_schema.h"

namespace tandem {

// A part of the source's schema that a target lacks.
struct Omission {
  std::string encode() const;
  static Omission decode(ByteReader& in);

  uint64_t number = 0;
  // As in Definition. Empty if that is not known.
  std::string object_id;
  // For people.
  std::string what;
  std::string why;
  // The SQL that would add the missing part. Never shown, since it may hold a secret.
  std::string statements;
  // The table whose checks, indexes and columns have functions that the statements may call.
  TableName runs_code_of;
  // The target has the object, and lacks only an annotation of it.
  bool is_annotation = false;
};

}  // namespace tandem
