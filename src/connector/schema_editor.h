#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connector/schema_step.h"
#include "model/provenance.h"
#include "model/schema_change.h"

namespace tandem {

// One part of making an alteration on a target.
struct DdlStep {
  enum class Role {
    drop,
    rename,
    create,
    change,
    // An owner, a grant or a comment, which the target can go on without.
    annotation,
    // It runs among the annotations, but without it the target would be more open than the source.
    revocation,
    // It cannot be run while the table's rows count.
    replacement,
  };

  // Its place in the list that was planned.
  size_t alteration = 0;
  Role role = Role::change;
  std::string statements;
  // The target need not have the object at all.
  bool may_be_missing = false;
  // A query that works only if the step has been taken by other means.
  std::string proof;
  // It leaves the rows other than the source's, so they must be copied again.
  bool outdates_rows = false;
  // The places of other alterations that stand or fall with it.
  std::vector<size_t> also_makes;
  // Statements with the same effect, for when nothing else gets further.
  std::string second_try;
  // For people, of an annotation: such as "the owner".
  std::string purpose;
  // Rows can flow without it.
  bool may_be_left_out = false;
  // Run if it is left out, to keep the target as closed or as strict as can be; and what makes up for that
  // later.
  std::string stand_in;
  std::string remedy;
  // It may call the functions in this table's checks, indexes and columns.
  TableName runs_code_of;

  bool is_late() const { return role == Role::annotation || role == Role::revocation; }
};

// The fact that an SQLite table has if it is to be made again around the rows that the target has.
inline const std::string keeps_rows_fact = "keeps_rows";

struct DdlOptions {
  // Nothing that holds data is dropped.
  bool keeps_data = false;
  // The rows of the tables that are altered will be replaced, or are gone already.
  enum class Rows { kept, outdated, gone } rows = Rows::kept;
  // The rows of tables that no log carries are only a copy, which a cutover renews.
  bool may_empty_unlogged = false;
};

// Whatever is set changes. Types and defaults are in the target's SQL, and an empty default is none.
struct ColumnChange {
  std::optional<std::string> type;
  std::optional<bool> never_null;
  std::optional<std::string> default_value;
};

struct SequenceState {
  SequenceValue reached;
  int64_t step = 1;
  int64_t lowest = 0;
  int64_t highest = 0;
  bool cycles = false;
  bool is_writable = true;
};

// Runs statements that change a target's schema, inside its transaction.
class DdlExecutor {
 public:
  static constexpr std::string_view purpose = "create or change tables";
  enum class Outcome { done, existed, missing };

  virtual ~DdlExecutor() = default;

  // All or nothing. After an error that is not transient, the transaction can go on.
  virtual Outcome run(const DdlStep& step) = 0;
  // Returns false if the object exists already; the transaction must then be rolled back.
  virtual bool create(const SchemaStep& step) = 0;

  // Whether each statement commits the transaction so far, and goes on in a new one.
  virtual bool commits_each_change() const { return false; }
  // Only if so: names the schema change whose steps follow, alike on each attempt, and says where it comes
  // from.
  virtual void begin_change(const std::string& /*name*/, const Provenance& /*provenance*/) {}
};

// Plans a target's schema changes and sets its sequences, on its Target's connection.
class SchemaEditor {
 public:
  static constexpr std::string_view purpose = "follow schema changes";
  virtual ~SchemaEditor() = default;

  // Inside a transaction.

  // For another engine's alterations. Empty if there is nothing that it can or need do.
  virtual std::string alter_column(const TableName& table, const std::string& column,
                                   const ColumnChange& change) = 0;
  // In an order that usually works.
  virtual std::vector<DdlStep> plan(const std::vector<Alteration>& alterations,
                                    const DdlOptions& options) = 0;
  // Whether the target shows all their results.
  virtual bool has_results_of(const std::vector<Alteration>& alterations) = 0;
  // For columns that the target had already: whether each row holds what the source gave its rows on adding
  // them.
  virtual bool holds_first_values(const Alteration& alteration) = 0;
  // Its partitions and the tables that inherit from it, at any depth.
  virtual std::vector<TableName> descendants_of(const TableName& /*table*/) { return {}; }
  // Until the transaction ends, the first keeps a table's rows, and the second puts them into whichever table
  // has its name by then. That returns false if they do not fit.
  virtual void keep_rows(const TableName& /*table*/) {}
  virtual bool bring_back_rows(const TableName& /*table*/) { return false; }
  virtual void write_sequence(const Definition& sequence, SequenceValue value) = 0;

  // Also outside one.
  // Nothing if the database has no such sequence.
  virtual std::optional<SequenceState> read_sequence(const Definition& sequence) = 0;
  // Returns false if there is no such view.
  virtual bool refresh_view(const TableName& /*view*/) { return false; }
};

// An engine's own editor also runs what it plans.
class NativeSchemaEditor : public SchemaEditor, public DdlExecutor {};

}  // namespace tandem
