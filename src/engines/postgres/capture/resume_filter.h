#pragma once

#include "connector/source.h"

namespace tandem::postgres {

// The content of a checkpoint's token.
struct LogToken {
  static LogToken parse(std::string_view token);
  std::string to_string() const;

  Position last_commit;
  uint64_t timeline = 0;
};

// Drops the transactions that the trail already has. A slot is often behind the trail: it is advanced later,
// and a server crash can undo an advance. The repeats must end with the trail's last commit, which the
// checkpoint's token names. If they do not, the server has a different history, and this throws.
class ResumeFilter : public ChangeSink {
 public:
  ResumeFilter(const Checkpoint& resume, const CaptureSetup& setup, uint64_t timeline = 1);

  // Before each new stream, with the slot's confirmed position.
  void restart_from(Position confirmed);
  void deliver_to(ChangeSink& sink) { sink_ = &sink; }

  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  bool is_full() const override { return sink_->is_full(); }
  // The server has sent every commit up to `position`.
  void pass(Position position);

  Position reached() const { return reached_; }
  Checkpoint checkpoint() const { return {reached_, LogToken{last_commit_, timeline_}.to_string()}; }

 private:
  [[noreturn]] void fail_diverged() const;

  const CaptureSetup& setup_;
  ChangeSink* sink_ = nullptr;
  Position reached_;
  uint64_t timeline_;
  Position last_commit_;
  bool awaits_last_commit_ = false;
  bool is_repeat_ = false;
};

}  // namespace tandem::postgres
