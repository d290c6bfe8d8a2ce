#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/logging_plan.h"
#include "capture/version_joiner.h"
#include "model/change.h"
#include "rules/sequence_filter.h"

namespace tandem {

// Which transactions a capture keeps, beside the untagged ones of its own database.
struct TransactionFilter {
  bool forwarded = true;
  bool copies = true;
  std::vector<std::string> tags;

  // These filter schema changes and sequence updates, since every capture of a database sees them all.
  TableFilter tables;
  SequenceFilter sequences;
  // May throw, to keep a change out of the trail.
  std::function<void(const SchemaChange&, Position)> guard;

  bool keeps(const Provenance& provenance) const;
};

// Turns what an engine logs into what the trail holds: leaves out unwanted transactions, gives tables their
// shapes, and joins changes to their versions.
class Refiner : public ChangeSink {
 public:
  Refiner(TransactionFilter filter, FileSystem& files, std::string scratch_directory)
      : filter_(std::move(filter)), joiner_(files, std::move(scratch_directory)) {}

  // Between transactions. A table keeps its shape after it has left the capture.
  void set_shape(const TableSchema& shaped, const TableShape& shape);
  void forget_unused_schemas();
  void deliver_to(ChangeSink& sink) { sink_ = &sink; }

  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  bool is_full() const override { return sink_->is_full(); }

 private:
  struct Table {
    // Null if its changes pass as they are.
    SharedSchema shaped;
    // Positions to leave out of before-images.
    std::vector<size_t> unlisted;
    std::string version_table;
    bool holds_versions = false;
  };

  const Table& table_for(const SharedSchema& logged);
  void add_note(const Change& change);
  void deliver(const Change& change);

  TransactionFilter filter_;
  VersionJoiner joiner_;
  VersionJoiner::Take deliver_ = [this](const Change& change) { deliver(change); };
  ChangeSink* sink_ = nullptr;
  std::map<uint64_t, TableShape> shapes_;
  std::unordered_map<SharedSchema, Table> tables_;

  TransactionHeader header_;
  bool is_wanted_ = false;
  bool has_begun_ = false;
  std::vector<Value> before_;
};

}  // namespace tandem
