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
  // They would make up for it. They are never shown, since they may hold a secret.
  std::string statements;
  // As in DdlStep.
  TableName runs_code_of;
  // The object itself is there.
  bool is_annotation = false;
};

}  // namespace tandem
