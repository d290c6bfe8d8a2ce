#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "model/table_schema.h"

namespace tandem {

// One statement that gives the target something that the source has. Steps are stored on the target
// until they have run.
struct SchemaStep {
  // The numbers are stored.
  enum class Phase : uint8_t {
    tables,  // before the rows
    keys,    // after the rows: what apply needs to find a row
    finish,  // once every table stands at one position: other indexes, foreign keys, triggers, grants
    statistics,
  };

  // Steps of a phase run in this order.
  uint64_t number = 0;
  Phase phase = Phase::tables;
  // For messages, which never show the statement: it may hold a secret.
  std::string description;
  std::string statement;
  // The step that creates the object to which this one belongs. What the target already had is left as
  // it is, so this step is dropped unless that one created something.
  std::optional<uint64_t> owner;
  // Without it the copy cannot go on. Other failures are reported and passed over.
  bool required = false;
  // An index build or an analysis, which may run beside its neighbours of the same sort.
  bool parallel = false;
  // The rest are as in DdlStep and Omission.
  std::string object_id;
  std::string stand_in;
  std::string remedy;
  TableName runs_code_of;
  bool is_annotation = false;
  // It takes something away, so it has nothing to do if that is missing.
  bool may_be_missing = false;

  std::string encode() const;
  static SchemaStep decode(ByteReader& in);
};

}  // namespace tandem
