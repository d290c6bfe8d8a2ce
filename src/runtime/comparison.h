#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/fence.h"
#include "verify/comparer.h"

namespace tandem {

struct CompareOptions {
  TableRules tables;
  // Beside the key. Empty for all.
  std::vector<std::string> columns;
  // In place of each table's own key.
  std::vector<std::string> key;
  RowSelection rows;
  // Unset: whichever is cheaper on these links.
  std::optional<bool> hashes_in_servers;
  std::optional<uint64_t> bytes_per_second;
  Duration patience = 2s;
  size_t most_findings = 100;
  uint64_t part_rows = CompareSettings().part_rows;
};

// Whether the apply's target also takes rows from a database that is not joined to its source.
bool shares_target_with_strangers(const Config& config, const ApplyConfig& apply);

enum class RepairMode { none, show, write };

// A comparison of two databases, or of an apply's.
class Comparison {
 public:
  Comparison(const DatabaseUrl& source, const DatabaseUrl& target, CompareOptions options, Clock& clock,
             std::stop_token stop);
  // `setup` and `apply` must outlive it.
  Comparison(const Setup& setup, const ApplyConfig& apply, CompareOptions options, Clock& clock,
             std::stop_token stop);

  // One for each table, with nothing done yet.
  std::vector<TableReport> blank_reports() const;
  // What is left out, and why.
  const std::vector<std::string>& notes() const { return notes_; }
  uint64_t estimate_rows(const std::vector<TableReport>& reports);
  // Differs for a comparison that could have another result.
  uint64_t digest() const;

  struct Listener {
    // On any thread.
    std::function<void(uint64_t rows)> on_rows;
    std::function<void()> on_part_done;
    std::function<void(const std::string&)> on_statement;
  };
  // Completes `reports`. A table that cannot be read fails by itself.
  void run(std::vector<TableReport>& reports, RepairMode repair, const Listener& listener);

 private:
  struct Table {
    TableSchema schema;
    std::vector<std::string> ignored;
    bool is_on_source = true;
  };

  BySide<Viewer*> viewers() const { return {viewers_.source.get(), viewers_.target.get()}; }
  void connect();
  void choose_tables();
  void choose_extra_tables(const std::vector<SourceTable>& on_source,
                           const std::vector<SourceTable>& on_target);
  TableSchema narrowed(TableSchema schema) const;
  void compare(const Table& table, Comparer& comparer, TableReport& report, const Listener& listener);
  void run_with(std::vector<TableReport>& reports, Corrections* corrections, const Listener& listener);

  BySide<DatabaseUrl> urls_;
  const Setup* setup_ = nullptr;
  const ApplyConfig* apply_ = nullptr;
  CompareOptions options_;
  Clock& clock_;
  std::stop_token stop_;
  BySide<std::unique_ptr<Viewer>> viewers_;
  std::optional<Fence> fence_;
  std::map<TableName, Table> tables_;
  std::vector<std::string> notes_;
};

}  // namespace tandem
