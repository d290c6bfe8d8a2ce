#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "apply/applier.h"
#include "copy/table_loader.h"
#include "trail/capture_link.h"

namespace tandem {

// Copies tables while the apply flows. A thread of its own loads them into staging tables, and brings
// those close to the apply's position with a second pass over the trail. The apply then takes over,
// closes the gap, and puts the rows in place in one transaction.
class Restager {
 public:
  struct Job {
    std::vector<TableLoad> tables;
    std::function<std::unique_ptr<Source>(const std::stop_token&)> connect_source;
    LoadSettings load;
    // Without destinations.
    ApplierSettings settings;
    bool keeps_data = false;
  };

  // `pool` and `link` must outlive it.
  Restager(Job job, Trail trail, const WriterPool& pool, CaptureLink& link, const std::stop_token& stop);
  Restager(const Restager&) = delete;
  Restager& operator=(const Restager&) = delete;
  ~Restager();

  // Reports the apply's position. Returns true once publish() can be called at that position, and rethrows
  // the background thread's error.
  bool is_ready_at(Position applied);
  bool stages(const TableName& table) const { return names_.contains(table); }
  // The trail is needed after this position. Nothing while that is not known yet.
  std::optional<Position> needs_trail_after() const;

  // Replaces the live rows with the staged ones, and records `position`, in one transaction of `target`.
  void publish(Target& target, const FencingToken& fencing_token, Position position);

 private:
  void work(const std::stop_token& stop);
  void start_catching_up(const std::stop_token& stop);
  void catch_up_to(Position position);

  std::set<TableName> names_;
  Job job_;
  Trail trail_;
  const WriterPool& pool_;
  CaptureLink& link_;
  std::unique_ptr<Target> target_;
  std::optional<Applier> applier_;

  mutable std::mutex mutex_;
  Position applied_;
  std::optional<Position> needs_trail_after_;
  bool handed_over_ = false;
  std::exception_ptr failure_;

  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_stop_on_;
  std::thread thread_;
};

}  // namespace tandem
