#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "rules/row_transform.h"
#include "runtime/plan/sequences.h"
#include "runtime/setup/setup.h"

namespace tandem {

// A send's source as the far end may see it: only the tables, rows and columns that the send lets out. The
// far end is trusted only for names, and everything else is looked up here. For one thread.
class SourceOffer {
 public:
  // `setup` and `send` must outlive it.
  SourceOffer(const Setup& setup, const SendConfig& send, std::stop_token stop)
      : setup_(setup), send_(send), stop_(std::move(stop)) {}

  // Unfiltered, so use it only for calls that reveal nothing about a table.
  Source& source();

  // These are as in Source.
  std::vector<SourceTable> list_tables();
  std::vector<KeySequence> list_key_sequences();
  std::vector<Definition> list_sequences();
  std::optional<SequenceValue> read_sequence(const TableName& name);
  std::vector<std::string> unlogged_data(const std::set<uint64_t>& table_ids);
  std::vector<SchemaStep> describe_schema(const std::vector<TableName>& tables, SchemaScope scope,
                                          const std::set<TableName>& apart);
  std::vector<Definition> define_tables(const std::set<TableName>& tables);
  void note_sequences();

  // The row transform for a table that the far end knows as `asked`. `read` is how far the send has read its
  // trail. Throws TableUnreadable if the table has changed, or the rules may not know of a change yet.
  std::unique_ptr<RowTransform> open_transform(const TableSchema& asked, Position snapshot,
                                               Position read) const;

 private:
  // Maps each sent table's name to its name on the source.
  std::map<TableName, TableName> stored_names() const;

  const Setup& setup_;
  const SendConfig& send_;
  std::stop_token stop_;
  const CaptureConfig& capture_ = setup_.config().capture(send_.trail);
  std::unique_ptr<Source> source_;
  std::vector<CarriedSequence> sequences_;
};

}  // namespace tandem
