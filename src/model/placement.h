#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/table_schema.h"
#include "model/value.h"

namespace tandem {

// In a table that several sources fill, a value that all the rows of one of them have.
struct ShardValue {
  Value value() const { return {form, content}; }
  friend bool operator==(const ShardValue&, const ShardValue&) = default;

  std::string column;
  Value::Form form = Value::Form::text;
  std::string content;
};

using ShardKey = std::vector<ShardValue>;

// Stands for the rules of one stage that decide what a table's rows are like. Both are 0 for none.
struct RuleDigest {
  // A schema change alters only the effect, and a rule for other columns only what is written.
  bool gives_same_rows_as(const RuleDigest& other) const {
    return written == other.written || effect == other.effect;
  }
  void encode(std::string& out) const;
  static RuleDigest decode(ByteReader& in);
  friend bool operator==(const RuleDigest&, const RuleDigest&) = default;

  uint64_t written = 0;
  uint64_t effect = 0;
};

// Where an apply puts a table's rows, and by which rules they are made.
struct Placement {
  bool has_rows_of(const Placement& other) const {
    return is_open ||
           (of_capture.gives_same_rows_as(other.of_capture) && of_apply.gives_same_rows_as(other.of_apply));
  }
  void encode(std::string& out) const;
  static Placement decode(ByteReader& in);
  friend bool operator==(const Placement&, const Placement&) = default;

  TableName target;
  ShardKey shard_key;
  RuleDigest of_capture;
  RuleDigest of_apply;
  // Whichever rules it meets next count as its own.
  bool is_open = false;
};

}  // namespace tandem
