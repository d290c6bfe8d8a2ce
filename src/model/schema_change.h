#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/change.h"
#include "model/definition.h"

namespace tandem {

// What one statement did to the schema, or all that changed since the capture last read the catalog.
struct SchemaChange {
  std::string encode() const;
  static SchemaChange of(const Change& change);
  // The tables that it touches, under their old and new names.
  std::set<TableName> tables() const;

  std::vector<Alteration> alterations;
  // By id: the tables whose rows have changed in a way that the log does not show.
  std::set<uint64_t> rewritten;
  // Set if the change was noticed only afterwards, so that the provenance of the transaction that carries it
  // does not apply.
  std::optional<Provenance> own_provenance;
  // The change was tagged, or is not forwarded. Targets only learn from it what became of the tables.
  bool stays_local = false;
};

enum class DdlPolicy { apply, additive, stop, ignore };

// What an apply is to do about a schema change.
enum class DdlAction {
  make,
  already_applied,  // it has come by another route
  echo,             // it was made on the target first
  pass,             // the target is not to have it, or has been given it by hand
};

// For people. Leaves out the columns, indexes and so on of a table that is created, dropped or renamed.
std::string summarize(const std::vector<Alteration>& alterations);

struct SequenceValue {
  int64_t value = 0;
  // If false, `value` is the next to be handed out.
  bool is_used = false;

  friend bool operator==(const SequenceValue&, const SequenceValue&) = default;
};

// Says that a sequence has handed out no value beyond `reached`.
struct SequenceUpdate {
  std::string encode() const;
  static SequenceUpdate of(const Change& change);

  Definition sequence;
  SequenceValue reached;
  // It has been restarted, set back, or has cycled.
  bool went_back = false;
};

// Carries a SchemaChange or a SequenceUpdate as a change: one value, in a table that no database has.
class Note {
 public:
  Note(Operation operation, std::string encoded) : operation_(operation), encoded_(std::move(encoded)) {}
  Note(const Note&) = delete;
  Note& operator=(const Note&) = delete;
  explicit Note(const SchemaChange& change) : Note(Operation::ddl, change.encode()) {}
  explicit Note(const SequenceUpdate& update) : Note(Operation::sequence, update.encode()) {}

  // The result points into this note.
  Change change() const;

 private:
  Operation operation_;
  std::string encoded_;
  Value value_{Value::Form::bytes, encoded_};
};

// For people. `change` must be a note.
std::string describe_note(const Change& change);

}  // namespace tandem
