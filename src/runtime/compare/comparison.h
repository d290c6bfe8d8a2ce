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
  // Beside the key. Empty for all.
  std::vector<std::string> columns;
  // In place of each table's own key.
  std::vector<std::string> key;
  RowSelection rows;
  // Unset: whichever is cheaper on these links.
  std::optional<bool> hashes_in_servers;
  std::optional<uint64_t> bytes_per_second;
  size_t most_findings = 100;
  uint64_t part_rows = CompareSettings().part_rows;
  // Data that no log carries, where the target is meant to have it.
  bool takes_unlogged = true;
};

enum class RepairMode { none, show, write };

// A comparison of two databases, or of a stage's.
class Comparison {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  Comparison(const Setup* setup, const ValidateConfig& subject, CompareOptions options, Clock& clock,
             std::stop_token stop);

  // One for each table, with nothing done yet.
  std::vector<TableReport> blank_reports() const;
  // What is left out, and why.
  const std::vector<std::string>& notes() const { return choice_.notes(); }
  // No log carries its rows, so they are compared as they stand.
  bool is_unlogged(const TableName& table) const;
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

  struct RowOnBothSides {
    BySide<TableSchema> schemas;
    // Empty where there is none. Large values are digests.
    BySide<OwnedRow> rows;
    std::vector<size_t> differing;
    // Without a key, a row can be there several times.
    BySide<uint64_t> counts{};
  };
  // As the databases have it now, whatever is on its way.
  RowOnBothSides look_at(const TableName& table, const RowFinding& finding);
  // Settles those rows anew, and repairs the ones that are wrong.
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
  // Those that only the target has.
  std::map<TableName, TableSchema> extra_;
};

}  // namespace tandem
