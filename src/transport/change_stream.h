#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trail/record.h"
#include "transport/frame.h"

namespace tandem {

// Writes transactions as the records of a trail, with each schema before its first use, in parts of one
// frame each.
class ChangeStreamWriter : public ChangeSink {
 public:
  explicit ChangeStreamWriter(std::function<void(std::string_view)> emit) : emit_(std::move(emit)) {}

  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  // Flushes, and forgets the schemas sent, so that the next group can be read on its own.
  void end_group();
  uint64_t bytes_in_group() const { return emitted_bytes_ + part_.size(); }

 private:
  void append(std::string_view bytes);
  void append_record();

  std::function<void(std::string_view)> emit_;
  std::string part_;
  std::string record_;
  uint64_t emitted_bytes_ = 0;
  std::unordered_map<SharedSchema, uint64_t> numbers_;
};

// Buffers at most one partial record. The sink must check that records come in a valid order.
class ChangeStreamReader {
 public:
  explicit ChangeStreamReader(std::string peer) : peer_(std::move(peer)) {}

  void feed(std::string_view part, ChangeSink& sink);
  // Throws if a record is not whole.
  void end_group();

 private:
  void deliver(std::string_view record, ChangeSink& sink);

  std::string peer_;
  std::string buffer_;
  std::map<std::string, SharedSchema, std::less<>> schemas_by_encoding_;
  std::vector<const SharedSchema*> schemas_by_number_;
  TransactionHeader header_;
  ChangeDecoder changes_;
};

}  // namespace tandem
