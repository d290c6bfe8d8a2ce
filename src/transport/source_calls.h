// What a host that cannot reach a source may ask of it along the route, and how that is written. A request is
// the call's number and its arguments; the reply is its result, which rows may precede.

#pragma once

#include <functional>
#include <string>

#include "base/bytes.h"
#include "connector/source.h"

namespace tandem {

// The numbers are on the wire. Each stands for the member of Source, Snapshot or ChunkReader of that name.
enum class SourceCall : uint8_t {
  origin,
  presence,
  list_tables,
  list_key_sequences,
  list_sequences,
  read_sequence,
  schema_version,
  may_miss_rewrites,
  filled_views,
  unlogged_data,
  open_writers,
  check_schema,
  has_changes,
  describe_schema,
  define_tables,
  note_schema,
  note_sequences,
  current_position,
  take_snapshot,
  split,
  read_versions,
  read_shared_records,
  read,
};

struct SnapshotTicket {
  uint64_t id = 0;
  Position position;
  uint64_t most_readers = 0;
};

namespace wire {

// For each struct, the members that go on the wire.
template <typename Item>
auto members_of(Item& item) {
  using Plain = std::remove_const_t<Item>;
  if constexpr (std::is_same_v<Plain, SourceTable>) {
    return std::tie(item.schema, item.aliases, item.left_out_because, item.left_out_fix,
                    item.has_side_effects, item.forces_row_security, item.has_second_unique_key,
                    item.has_foreign_key, item.root, item.parents, item.loose_key, item.is_versioned,
                    item.unlisted);
  } else if constexpr (std::is_same_v<Plain, KeySequence>) {
    return std::tie(item.table, item.column, item.name, item.next, item.step, item.last, item.is_implicit);
  } else if constexpr (std::is_same_v<Plain, SequenceValue>) {
    return std::tie(item.value, item.is_used);
  } else if constexpr (std::is_same_v<Plain, KeyRange>) {
    return std::tie(item.low, item.high);
  } else if constexpr (std::is_same_v<Plain, Chunk>) {
    return std::tie(item.keys, item.places, item.estimated_bytes);
  } else if constexpr (std::is_same_v<Plain, SnapshotTicket>) {
    return std::tie(item.id, item.position, item.most_readers);
  } else {
    return std::tie(item.first, item.second);
  }
}

template <typename Item>
void put(std::string& out, const Item& item) {
  if constexpr (std::is_integral_v<Item> || std::is_enum_v<Item>) {
    put_varint(out, static_cast<uint64_t>(item));
  } else if constexpr (std::is_same_v<Item, std::string>) {
    put_string(out, item);
  } else if constexpr (requires { item.encode(out); }) {
    item.encode(out);
  } else if constexpr (requires { item.encode(); }) {
    out += item.encode();
  } else if constexpr (requires { item.has_value(); }) {
    put(out, item.has_value());
    if (item) put(out, *item);
  } else if constexpr (requires { item.begin(); }) {
    put(out, item.size());
    for (const auto& element : item) put(out, element);
  } else {
    std::apply([&](const auto&... member) { (put(out, member), ...); }, members_of(item));
  }
}

template <typename Item>
Item take(ByteReader& in) {
  if constexpr (std::is_integral_v<Item> || std::is_enum_v<Item>) {
    return static_cast<Item>(in.varint());
  } else if constexpr (std::is_same_v<Item, std::string>) {
    return std::string(in.string());
  } else if constexpr (requires { Item::decode(in); }) {
    return Item::decode(in);
  } else if constexpr (requires(Item item) { item.has_value(); }) {
    return take<bool>(in) ? Item(take<typename Item::value_type>(in)) : Item();
  } else if constexpr (requires(Item item) { item.begin(); }) {
    Item items;
    for (size_t left = in.count(); left > 0; --left)
      items.insert(items.end(), take<typename Item::value_type>(in));
    return items;
  } else {
    Item item;
    std::apply([&](auto&... member) { ((member = take<std::decay_t<decltype(member)>>(in)), ...); },
               members_of(item));
    return item;
  }
}

template <typename... Items>
std::string encode(const Items&... items) {
  std::string out;
  (put(out, items), ...);
  return out;
}

}  // namespace wire

// Rows travel as inserts, outside any transaction.
class RowSink : public ChangeSink {
 public:
  explicit RowSink(const std::function<void(Row)>& take) : take_(take) {}

  void begin(const TransactionHeader& /*header*/) override {}
  void add(const Change& change) override { take_(change.after); }
  void commit() override {}

 private:
  const std::function<void(Row)>& take_;
};

}  // namespace tandem
