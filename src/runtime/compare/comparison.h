// runtime/compare/ connects the algorithms of verify/ and schema/ to a setup's databases and trails. Start
// with Comparison for rows, and SchemaComparison for definitions. fence.h makes verdicts exact under writes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/compare/checker.h"
#include "verify/comparer.h"

namespace tandem {

struct CompareOptions {
  TableRules tables;
  // The columns to compare besides the key. Empty for all.
  std::vector<std::string> columns;
  // In place of each table's own key.
  std::vector<std::string> key;
  RowSelection rows;
  // Unset: hash in the servers if either is far away.
  std::optional<bool> hashes_in_servers;
  std::optional<uint64_t> bytes_per_second;
  size_t most_findings = 100;
  uint64_t part_rows = CompareSettings().part_rows;
  // Also compare the data that no log carries, where the target is meant to have it.
  bool takes_unlogged = true;
};

enum class RepairMode { none, show, write };

// A comparison of rows, between two URLs or a stage's two databases.
class Comparison {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  Comparison(const Setup* setup, const ValidateConfig& subject, CompareOptions options, Clock& clock,
             std::stop_token stop);

  // An empty report for each table, to pass to run().
  std::vector<TableReport> blank_reports() const;
  // What is left out, and why.
  const std::vector<std::string>& notes() const { return choice_.notes(); }
  // Whether no log carries the table's rows. Such a table is compared without a fence.
  bool is_unlogged(const TableName& table) const;
  uint64_t estimate_rows(const std::vector<TableReport>& reports);
  // Identifies what is compared, so that --resume can refuse another comparison's file.
  uint64_t digest() const;

  struct Listener {
    // On any thread.
    std::function<void(uint64_t rows)> on_rows;
    std::function<void()> on_part_done;
    std::function<void(const std::string&)> on_statement;
  };
  // Completes `reports`. A table that cannot be read fails without stopping the others.
  void run(std::vector<TableReport>& reports, RepairMode repair, const Listener& listener);

  struct RowOnBothSides {
    BySide<TableSchema> schemas;
    // Empty on a side that lacks the row. Large values are digests.
    BySide<OwnedRow> rows;
    std::vector<size_t> differing;
    // Without a key, a row can be there several times.
    BySide<uint64_t> counts{};
  };
  // Reads the row from both databases as it is now, without regard to changes in flight.
  RowOnBothSides look_at(const TableName& table, const RowFinding& finding);
  // Rechecks those rows, and repairs the ones that are still wrong.
  TableReport repair(const TableName& table, const std::vector<RowFinding>& findings);

  // Throws what the constructor would about the stage and the databases, without reading any table.
  static void require_possible(const Setup* setup, const ValidateConfig& subject,
                               const std::stop_token& stop);

 private:
  TablePair required_pair(const TableName& table) const;
  void compare(HashDiff& hash_diff, Comparer& comparer, TableReport& report, const Listener& listener);
  void compare_large_objects(TableReport& report, bool repairs);
  void run_with(std::vector<TableReport>& reports, RepairMode repair, Corrections* corrections,
                const Listener& listener);

  CompareOptions options_;
  Clock& clock_;
  std::stop_token stop_;
  Checker checker_;
  ChoiceSettings settings_;
  TableChoice choice_;
  bool has_large_objects_ = false;
  // The tables that only the target has.
  std::map<TableName, TableSchema> extra_;
};

}  // namespace tandem
