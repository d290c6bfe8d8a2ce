#include "trail/uncommitted_transaction.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "trail/record.h"

namespace tandem {

void UncommittedTransaction::add(const Change& change, Position trail_end) {
  std::vector<SharedSchema>& schemas = next_.schemas;
  const auto number = static_cast<size_t>(std::ranges::find(schemas, *change.schema) - schemas.begin());
  if (number == schemas.size()) schemas.push_back(*change.schema);
  encode_change(change, number, records_, [this](std::string_view bytes) { records_.append(bytes); });
  if (records_.size() >= mebibyte) end_part(trail_end);
}

void UncommittedTransaction::end_part(Position trail_end) {
  if (records_.empty()) return;
  next_.size = records_.size();
  next_.after = trail_end;
  scratch_->write_at(next_.offset, records_);
  records_.clear();
  const std::lock_guard lock(mutex_);
  parts_.push_back(std::exchange(next_, {next_.offset + next_.size}));
}

void UncommittedTransaction::close(Position trail_end) {
  const std::lock_guard lock(mutex_);
  closed_at_ = trail_end;
}

bool UncommittedTransaction::read_part(size_t number, Position applied, const Intern& intern,
                                       const std::function<void(const Change&)>& visit) const {
  std::unique_lock lock(mutex_);
  if (number >= parts_.size() || parts_[number].after > applied) return false;
  const Part part = parts_[number];
  lock.unlock();
  const std::string records = scratch_->read(part.offset, part.size);

  std::vector<const SharedSchema*> schemas;
  schemas.reserve(part.schemas.size());
  for (const SharedSchema& schema : part.schemas) schemas.push_back(&intern(*schema));
  constexpr std::string_view subject = "an uncommitted transaction";
  ChangeDecoder decoder;
  for (ByteReader in(records, subject); !in.at_end();) {
    ByteReader record(in.string(), subject);
    const RecordType type = record.enumerator(RecordType::message);
    visit(decoder.decode(type, record, schemas));
  }
  return true;
}

bool UncommittedTransaction::is_closed_by(Position applied) const {
  const std::lock_guard lock(mutex_);
  return closed_at_ && *closed_at_ <= applied;
}

}  // namespace tandem
