#include "engines/postgres/capture/resume_filter.h"

#include "base/text.h"

namespace tandem::postgres {

LogToken LogToken::parse(std::string_view token) {
  const size_t space = std::min(token.find(' '), token.size());
  return {Position::parse(token.substr(0, space)).value_or(Position()),
          parse_integer<uint64_t>(trim(token.substr(space))).value_or(0)};
}

std::string LogToken::to_string() const { return fmt::format("{} {}", last_commit.to_string(), timeline); }

ResumeFilter::ResumeFilter(const Checkpoint& resume, const CaptureSetup& setup, uint64_t timeline)
    : setup_(setup),
      reached_(resume.position),
      timeline_(timeline),
      last_commit_(LogToken::parse(resume.token).last_commit) {}

void ResumeFilter::restart_from(Position confirmed) { awaits_last_commit_ = confirmed < last_commit_; }

void ResumeFilter::begin(const TransactionHeader& header) {
  is_repeat_ = header.position <= reached_;
  if (header.position == last_commit_) awaits_last_commit_ = false;
  if (header.position > last_commit_ && (is_repeat_ || awaits_last_commit_)) fail_diverged();
  if (is_repeat_) return;
  reached_ = last_commit_ = header.position;
  sink_->begin(header);
}

void ResumeFilter::add(const Change& change) {
  if (!is_repeat_) sink_->add(change);
}

void ResumeFilter::commit() {
  if (!is_repeat_) sink_->commit();
}

void ResumeFilter::pass(Position position) {
  if (awaits_last_commit_ && position >= last_commit_) fail_diverged();
  reached_ = std::max(reached_, position);
}

void ResumeFilter::fail_diverged() const {
  throw operator_error(fmt::format("the source's log up to position {} is not the one that was captured: the "
                                   "server was restored from a backup, or this is another server",
                                   reached_.to_string()),
                       restart_capture_advice(setup_));
}

}  // namespace tandem::postgres
