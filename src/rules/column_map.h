#pragma once

#include "model/placement.h"
#include "rules/expression/expression.h"
#include "rules/rule_set.h"

namespace tandem {

// Resolves the column names in a table's rules. `first_choice` wins where several columns have had a name.
Environment environment_of(const TablePlan& plan, const TableSchema& table,
                           std::optional<size_t> first_choice = std::nullopt);

// A table's mapping, bound to one of its schemas. Thread-safe.
class ColumnMap {
 public:
  // The plan's rules must outlive it. Throws a usage error if they do not fit the table.
  ColumnMap(const TablePlan& plan, const TableSchema& table);

  // The mapped schema, still under the table's old name.
  const TableSchema& schema() const { return schema_; }
  bool is_identity() const { return is_identity_; }
  // Whether the mapped key has other columns, or other values, than the table's own.
  bool has_new_key() const { return has_new_key_; }
  const ShardKey& shard_key() const { return shard_key_; }
  // The input column that mapped `column` copies unchanged, if any.
  std::optional<size_t> source_of(size_t column) const;
  const std::set<size_t>& inputs_of(size_t column) const { return outputs_[column].inputs; }
  // The mapped column's value, if that is the same for every row.
  std::optional<Value> constant_of(size_t column, Arena& arena) const;
  // False if the column's values depend on when a row was written, or the target may reformat them.
  bool is_comparable(size_t column) const { return outputs_[column].is_comparable; }
  // The table's columns for which an update or a delete must have old values.
  const std::set<size_t>& needs_old() const { return needs_old_; }
  // An encoding that is equal for mappings that give the same rows. Empty for the identity.
  const std::string& effect() const { return effect_; }

  // map() maps `scope.row`; `sent` is that row as the log has it. An output stays unsent if all its inputs
  // are unsent or, in an old row, if any is. With `forgives`, so does an output whose expression fails.
  struct Image {
    Row sent;
    bool is_old = false;
    bool forgives = false;
  };
  void map(const Scope& scope, const Image& image, std::vector<Value>& values) const;

 private:
  struct Output {
    std::set<size_t> inputs;
    // Neither is set for a column that passes as it is.
    std::optional<Expression> expression;
    std::optional<SqlType> wanted;
    SqlType type;
    bool is_about_change_context = false;
    bool is_comparable = true;
  };

  void add(const TablePlan& plan, const TableSchema& table, std::optional<size_t> column,
           const TablePlan::ColumnPlan& fate);
  void choose_key(const TablePlan& plan, const TableSchema& table);
  void find_needs(const TableSchema& table);
  Value compute(const Output& output, const Scope& scope) const;

  Typing typing_;
  TableSchema schema_;
  std::vector<Output> outputs_;
  // For each input column, its index in `outputs_`, unless it is left out.
  std::vector<std::optional<size_t>> places_;
  ShardKey shard_key_;
  std::set<size_t> needs_old_;
  std::string effect_;
  bool is_identity_ = true;
  bool has_new_key_ = false;
};

}  // namespace tandem
