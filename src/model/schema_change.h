#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/change.h"
#include "model/definition.h"

namespace tandem {

// What one statement did to the schema, or all that was done since the last look.
struct SchemaChange {
  std::string encode() const;
  static SchemaChange of(const Change& change);
  // The tables that it touches, under their old and new names.
  std::set<TableName> tables() const;

  std::vector<Alteration> alterations;
  // By id: the tables whose rows have changed in a way that the log does not show.
  std::set<uint64_t> rewritten;
  // It was noticed afterwards, and the transaction that carries it says nothing about it.
  std::optional<Provenance> own_provenance;
  // It was tagged, or is not forwarded, so it tells only what became of the tables.
  bool stays_local = false;
};

enum class DdlPolicy { apply, additive, stop, ignore };

// What an apply is to do about a schema change.
enum class DdlTurn {
  make,
  already_applied,  // it has come by another route
  echo,             // it was made on the target first
  pass,             // the target is not to have it, or has been given it by hand
};

// For people. It leaves out the parts of what is created or dropped.
std::string summarize(const std::vector<Alteration>& alterations);

struct SequenceValue {
  int64_t value = 0;
  // Otherwise `value` is the next to be handed out.
  bool is_used = false;

  friend bool operator==(const SequenceValue&, const SequenceValue&) = default;
};

// A sequence has handed out nothing beyond this.
struct SequenceUpdate {
  std::string encode() const;
  static SequenceUpdate of(const Change& change);

  Definition sequence;
  SequenceValue reached;
  // It has been restarted, set back, or has cycled.
  bool went_back = false;
};

// Carries either of the two as a change: one value, in a table of Tandem's own that no database has.
class Note {
 public:
  Note(Operation operation, std::string encoded) : operation_(operation), encoded_(std::move(encoded)) {}
  Note(const Note&) = delete;
  Note& operator=(const Note&) = delete;
  explicit Note(const SchemaChange& change) : Note(Operation::ddl, change.encode()) {}
  explicit Note(const SequenceUpdate& update) : Note(Operation::sequence, update.encode()) {}

  // It views the note.
  Change change() const;

 private:
  Operation operation_;
  std::string encoded_;
  Value value_{Value::Form::bytes, encoded_};
};

// For people, of a change that is a note.
std::string describe_note(const Change& change);

}  // namespace tandem
