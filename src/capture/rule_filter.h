#pragma once

#include <functional>
#include <unordered_map>

#include "connector/source.h"
#include "rules/bound_rules.h"
#include "rules/definition_mapper.h"

namespace tandem {

struct CaptureRules {
  RuleSet rules;
  Remap remap = nullptr;
  // Must store them durably.
  std::function<void(const Renames&)> store_renames;
  // Several tables may get one name.
  bool may_merge = false;
};

// Passes the changes that a capture's rules allow, as the rules map them. Where it cannot be sure which of a
// change's columns to mask, it drops the change rather than leak a value, and the table is copied again.
class RuleFilter : public ChangeSink {
 public:
  // `manifest` must outlive it. The capture keeps the manifest up to date with the results of map_tables().
  RuleFilter(CaptureRules settings, TableFilter tables, const Manifest& manifest)
      : settings_(std::move(settings)), selection_(std::move(tables)), manifest_(manifest) {}

  // Call between transactions. Gives the tables their names and columns in the trail. A table that the rules
  // do not fit keeps its old entry and is put off: the log may yet show that a column was renamed.
  void map_tables(CapturedTables& following);
  void forget_tables();
  // The ids of the tables whose changes were dropped since the last call.
  std::set<uint64_t> take_doubted() { return std::exchange(doubted_, {}); }
  // Whether the manifest must be made anew before what was delivered is synced.
  bool take_news() { return std::exchange(has_seen_ddl_, false) || !doubted_.empty(); }

  void deliver_to(ChangeSink& sink) { sink_ = &sink; }
  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  bool is_full() const override { return sink_->is_full(); }

 private:
  struct Table {
    // Null if it is unclear which of the table's columns the rules mean.
    std::unique_ptr<BoundRules> rules;
    Position may_lack_changes_through;
  };

  void map_table(CapturedTable& table);
  Table& table_for(const SharedSchema& logged);
  bool is_in_doubt(const BoundRules& bound, const CapturedTable& captured) const;
  void add_row(const Change& change);
  void add_message(const Change& change);
  void add_hand_made(std::string_view json);
  void add_schema_change(SchemaChange change);
  void deliver_mapped(SchemaChange change, const DefinitionMapper& mapper);
  void deliver(const Change& change);

  CaptureRules settings_;
  TableFilter selection_;
  const Manifest& manifest_;
  bool logs_ddl_in_order_ = true;
  std::set<uint64_t> misfits_;
  std::set<uint64_t> doubted_;
  std::unordered_map<SharedSchema, Table> tables_;
  std::map<TableName, SharedSchema> hand_made_schemas_;
  ChangeSink* sink_ = nullptr;
  const TransactionHeader* header_ = nullptr;
  bool has_begun_ = false;
  bool has_seen_ddl_ = false;
};

}  // namespace tandem
