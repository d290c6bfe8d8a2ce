#pragma once

#include <memory>
#include <string>

#include "capture/refiner.h"
#include "connector/source.h"
#include "trail/capture_link.h"

namespace tandem {

// Offers the applies in this process a long transaction while it is still being read, one at a time.
class EagerFeed : private ChangeSink {
 public:
  // The references must outlive it.
  EagerFeed(CaptureLink& link, FileSystem& files, const std::string& scratch_directory)
      : link_(link), files_(files), scratch_directory_(scratch_directory) {}
  EagerFeed(const EagerFeed&) = delete;
  EagerFeed& operator=(const EagerFeed&) = delete;
  ~EagerFeed() override { close(); }

  // Call after each read, once all that it delivered is in the trail, up to `trail_end`.
  void tend(LogReader& reader, Refiner& refiner, Position trail_end);
  void close();

 private:
  void begin(const TransactionHeader& /*header*/) override {}
  void add(const Change& change) override { offered_->add(change, trail_end_); }
  void commit() override;
  bool is_full() const override { return offered_.use_count() == 1; }

  CaptureLink& link_;
  FileSystem& files_;
  const std::string& scratch_directory_;
  std::shared_ptr<UncommittedTransaction> offered_;
  Position trail_end_;
  bool was_wanted_ = false;
};

}  // namespace tandem
