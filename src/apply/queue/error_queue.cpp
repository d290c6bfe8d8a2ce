#include "apply/queue/error_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "trail/trail_keys.h"

namespace tandem {
namespace {

const std::string entry_kind = "parked";
const std::string chunk_kind = "parked changes";
const std::string counter_kind = "last parked";
constexpr std::string_view subject = "a parked transaction";
constexpr size_t chunk_bytes = mebibyte;
// Takes the place of the RecordType byte in a record that holds a table's schema.
constexpr uint8_t schema_record = 0;

std::string key_of(uint64_t id) { return fmt::format("{:012}", id); }
std::string key_of(uint64_t id, uint64_t chunk) { return fmt::format("{:012}/{:012}", id, chunk); }

ParkedTransaction decode(ByteReader& in) {
  ParkedTransaction parked{.id = in.varint(), .header = decode_header(in)};
  if (in.byte() != 0) parked.conflict = ConflictReport::decode(in);
  parked.behind = in.varint();
  parked.has_stopped_apply = in.byte() != 0;
  parked.tables = in.strings();
  for (uint64_t* number : {&parked.changes, &parked.bytes, &parked.chunks}) *number = in.varint();
  parked.is_encrypted = !in.at_end() && in.byte() != 0;
  return parked;
}

}  // namespace

std::string ParkedTransaction::describe_reason() const {
  return conflict ? conflict->describe() : fmt::format("it must come after parked transaction {}", behind);
}

class ErrorQueue::Reader : public ChangeStream {
 public:
  Reader(ErrorQueue& queue, const ParkedTransaction& parked) : queue_(queue), parked_(parked) {}

  const TransactionHeader& header() const override { return parked_.header; }

  void for_each(const std::function<void(const Change&)>& visit) override {
    std::vector<const SharedSchema*> schemas;
    ChangeDecoder changes;
    std::string buffer;
    size_t consumed = 0;
    uint64_t chunks = 0;
    const auto fill = [&](size_t bytes) {
      while (buffer.size() - consumed < bytes && chunks < parked_.chunks) {
        buffer.erase(0, std::exchange(consumed, 0));
        buffer.reserve(bytes + chunk_bytes);
        const std::string place = key_of(parked_.id, chunks++);
        std::string chunk = queue_.target_.records().read_record(chunk_kind, place);
        if (chunk.empty()) ByteReader("", subject).fail("a part of it is missing");
        if (parked_.is_encrypted &&
            !BlockCipher(queue_.key_(false)).decrypt(std::exchange(chunk, {}), place, chunk))
          ByteReader("", subject).fail("it does not fit the file parked.key in the state folder");
        buffer += chunk;
      }
      return ByteReader(std::string_view(buffer).substr(consumed), subject);
    };

    constexpr size_t longest_varint = 10;
    while (!fill(longest_varint).at_end()) {
      const uint64_t size = std::min(fill(longest_varint).varint(), parked_.bytes);
      ByteReader in(fill(varint_size(size) + size).string(), subject);
      consumed += varint_size(size) + size;
      const RecordType type = in.enumerator(RecordType::message);
      if (type >= RecordType::insert) {
        visit(changes.decode(type, in, schemas));
        continue;
      }
      SharedSchema& schema = queue_.schemas_by_encoding_[std::string(in.rest())];
      if (!schema) schema = std::make_shared<const TableSchema>(TableSchema::decode(in));
      schemas.push_back(&schema);
    }
  }

 private:
  ErrorQueue& queue_;
  const ParkedTransaction& parked_;
};

std::vector<ParkedTransaction> ErrorQueue::list() {
  std::vector<ParkedTransaction> entries;
  for (const TargetRecord& record : target_.records().read_records(entry_kind)) {
    ByteReader in(record.value, subject);
    if (record.apply_id == apply_id_) entries.push_back(decode(in));
  }
  return entries;
}

bool ErrorQueue::add(ParkedTransaction& parked, uint64_t most_bytes,
                     const std::function<void(const Take&)>& produce) {
  parked.id = parse_integer<uint64_t>(target_.records().read_record(counter_kind, "id")).value_or(0) + 1;
  target_.records().write_record(counter_kind, "id", std::to_string(parked.id));

  std::string chunk;
  const auto store = [&] {
    parked.bytes += chunk.size();
    if (parked.bytes <= most_bytes) {
      const std::string place = key_of(parked.id, parked.chunks++);
      if (parked.is_encrypted) BlockCipher(key_(true)).encrypt(chunk, 0, place);
      target_.records().write_record(chunk_kind, place, chunk);
    }
    chunk.clear();
  };
  const auto append = [&](std::string_view bytes) {
    while (chunk.size() + bytes.size() >= chunk_bytes) {
      const size_t room = chunk_bytes - std::min(chunk.size(), chunk_bytes);
      chunk.append(bytes.substr(0, room));
      bytes.remove_prefix(room);
      store();
    }
    chunk.append(bytes);
  };

  std::map<const TableSchema*, uint64_t> numbers;
  produce([&](const Change& change) {
    ++parked.changes;
    const auto [number, is_new] = numbers.try_emplace(&change.table(), numbers.size());
    const std::string name = is_new ? change.table().name.to_string() : "";
    if (is_new && std::ranges::count(parked.tables, name) == 0) parked.tables.push_back(name);
    if (parked.has_stopped_apply) return;
    if (is_new) {
      std::string record;
      put_byte(record, schema_record);
      change.table().encode(record);
      put_string(chunk, record);
    }
    encode_change(change, number->second, chunk, append);
  });
  if (!chunk.empty()) store();
  update(parked);
  return parked.bytes <= most_bytes;
}

void ErrorQueue::update(const ParkedTransaction& parked) {
  std::string out;
  put_varint(out, parked.id);
  encode_header(parked.header, out);
  put_byte(out, parked.conflict ? 1 : 0);
  if (parked.conflict) out += parked.conflict->encode();
  put_varint(out, parked.behind);
  put_byte(out, parked.has_stopped_apply ? 1 : 0);
  put_strings(out, parked.tables);
  for (const uint64_t number : {parked.changes, parked.bytes, parked.chunks}) put_varint(out, number);
  put_byte(out, parked.is_encrypted ? 1 : 0);
  target_.records().write_record(entry_kind, key_of(parked.id), out);
}

void ErrorQueue::remove(uint64_t id) {
  for (const std::string& kind : {entry_kind, chunk_kind})
    target_.records().erase_records(apply_id_, kind, key_of(id));
}

void ErrorQueue::clear() {
  for (const std::string& kind : {entry_kind, chunk_kind})
    target_.records().erase_records(apply_id_, kind, "");
}

std::unique_ptr<ChangeStream> ErrorQueue::open(const ParkedTransaction& parked) {
  return std::make_unique<Reader>(*this, parked);
}

}  // namespace tandem
