#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "runtime/compare/comparison.h"
#include "verify/validation_record.h"
#include "views/json_values.h"

namespace tandem {

// The tables of the apply's trail that it selects.
std::vector<CapturedTable> tables_of(const Setup& setup, const ApplyConfig& apply);

// Runs the comparisons that the API requests, one at a time and in the background. An apply's results are
// kept in memory as a ValidationRecord, until a reload changes the stages. Thread-safe.
class Inspections {
 public:
  struct Order {
    ValidateConfig subject;
    // Patterns. None for every table.
    std::vector<std::string> tables;
    bool repairs = false;
  };

  // Throws if a comparison is already running.
  void start(std::shared_ptr<const Setup> setup, Order order);
  void cancel();
  bool is_running() const { return state()["state"] == "running"; }
  // The state of the latest comparison.
  Json state() const;

  std::optional<ValidationRecord> record_of(const std::string& apply) const;
  // Updates the apply's record with the outcome of repairing the `asked` rows.
  void note_repair(const std::string& apply, const std::vector<RowFinding>& asked, const TableReport& report);
  // The revisions of the apply's tables at its last full comparison.
  std::set<uint64_t> compared_in(const std::string& apply) const;
  void forget();

 private:
  void compare(const Setup& setup, const Order& order, const std::stop_token& stop);
  void keep(const Order& order, const std::vector<TableReport>& reports, const Moment& start,
            const std::set<uint64_t>& revisions, const std::optional<SchemaReport>& schema);

  mutable std::mutex mutex_;
  Json state_ = {{"state", "none"}};
  std::map<std::string, ValidationRecord> records_;
  std::map<std::string, std::set<uint64_t>> revisions_;

  std::jthread thread_;
};

}  // namespace tandem
