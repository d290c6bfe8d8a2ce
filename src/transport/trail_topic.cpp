#include "transport/trail_topic.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {
namespace {

std::string encode_state(const TopicState& state) {
  std::string out;
  put_varint(out, state.serial);
  put_varint(out, state.generation);
  put_string(out, state.writer);
  if (state.writer.empty()) return out;
  state.source.encode(out);
  state.reached.encode(out);
  out += state.manifest.encode();
  put_varint(out, state.standby_files.size());
  for (const auto& [name, contents] : state.standby_files) put_strings(out, {name, contents});
  return out;
}

TopicState decode_state(ByteReader in) {
  TopicState state{in.varint(), in.varint(), std::string(in.string())};
  if (state.writer.empty()) return state;
  state.source = TrailSource::decode(in);
  state.reached = Checkpoint::decode(in);
  state.manifest = Manifest::decode(in);
  for (size_t left = in.count(); left > 0; --left) {
    const std::vector<std::string> pair = in.strings();
    if (pair.size() != 2) in.fail("a file has no name");
    state.standby_files[pair[0]] = pair[1];
  }
  return state;
}

ByteReader open_message(std::string_view message, const std::string& topic) {
  require_wire_preamble(message, "a message in the topic " + topic);
  return {message.substr(wire_preamble_bytes), topic};
}

}  // namespace

std::string TopicEntry::encode() const {
  std::string out = wire_preamble();
  put_varint(out, generation);
  put_varint(out, serial);
  from.encode(out);
  put_varint(out, number);
  return out.append(frame);
}

TopicEntry TopicEntry::decode(std::string_view message, const std::string& topic) {
  ByteReader in = open_message(message, topic);
  return {in.varint(), in.varint(), Checkpoint::decode(in), in.varint(), in.rest()};
}

TrailTopic::TrailTopic(KafkaEndpoint endpoint, Duration time_limit, std::stop_token stop)
    : endpoint_(std::move(endpoint)),
      time_limit_(time_limit),
      stop_(std::move(stop)),
      states_(endpoint_, endpoint_.topic + ".state", time_limit) {}

std::string TrailTopic::identity() {
  return fmt::format("{}/{}", states_.cluster_id(stop_), endpoint_.topic);
}

KafkaConsumer& TrailTopic::entries() {
  return entries_ ? *entries_ : entries_.emplace(endpoint_, endpoint_.topic, time_limit_);
}

TopicState TrailTopic::read_state() {
  if (!states_.has_topic(states_.topic(), stop_)) return {};
  std::map<std::string, std::string> parts = states_.read_all(stop_);
  if (parts.empty()) return {};
  std::string packed;
  for (uint64_t number = 0;; ++number) {
    const WireMessage part =
        decode_frame(open_message(parts[std::to_string(number)], states_.topic()).rest(), states_.topic());
    packed += part.bytes;
    if (!part.goes_on) break;
  }
  return decode_state({unpack(packed, 4 * largest_message_bytes, states_.topic()), states_.topic()});
}

std::optional<Checkpoint> TrailTopic::last_checkpoint(uint64_t generation) {
  const auto [first, end] = entries().offsets(stop_);
  for (int64_t reach = 4, from = end; from > first; reach *= 4) {
    from = std::max(first, end - reach);
    entries().seek(from);
    std::string last;
    while (const auto message = entries().next_before_end(stop_)) last = message->value;
    if (last.empty()) continue;
    const TopicEntry entry = TopicEntry::decode(last, endpoint_.topic);
    if (entry.generation != generation) break;
    const WireMessage message = decode_frame(entry.frame, endpoint_.topic);
    return message.type == MessageType::checkpoint ? GroupEnd::decode(message.bytes, endpoint_.topic).reached
                                                   : entry.from;
  }
  return std::nullopt;
}

int64_t TrailTopic::find(Place place, std::optional<Place>& before) {
  auto [low, high] = entries().offsets(stop_);
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    entries().seek(middle);
    const auto message = entries().next_before_end(stop_);
    const TopicEntry entry = message ? TopicEntry::decode(message->value, endpoint_.topic) : TopicEntry();
    if (message && Place(entry.generation, entry.from.position) < place) {
      before = {entry.generation, entry.from.position};
      low = message->offset + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// No Kafka offset is stored: entries are in the order of their positions, so a search finds the place.
void TrailTopic::seek(uint64_t generation, Position position) {
  std::optional<Place> before;
  int64_t offset = find({generation, position}, before);
  if (before && before->first == generation) offset = find(Place(*before), before);
  entries().seek(offset);
}

void TrailTopic::fence() {
  producer_.emplace(endpoint_, "tandem." + endpoint_.topic, time_limit_);
  producer_->create_topic(endpoint_.topic, 1, {{"cleanup.policy", "delete"}}, stop_);
  producer_->create_topic(states_.topic(), 1, compacted_topic(), stop_);
  for (const std::string& ending : {requests_ending, answers_ending}) {
    producer_->create_topic(
        endpoint_.topic + ending, 1,
        {{"cleanup.policy", "delete"}, {"retention.ms", "21600000"}, {"segment.ms", "3600000"}}, stop_);
  }
  producer_->fence(stop_);
}

void TrailTopic::write_state(TopicState& state) {
  ++state.serial;
  const std::string packed = pack(encode_state(state));
  for (size_t at = 0; at < packed.size(); at += largest_frame_bytes) {
    const std::string frame =
        encode_frame(MessageType::manifest, std::string_view(packed).substr(at, largest_frame_bytes),
                     at + largest_frame_bytes < packed.size(), false);
    producer_->send(states_.topic(), {std::to_string(at / largest_frame_bytes), wire_preamble() + frame, 0},
                    stop_);
  }
}

void TrailTopic::write(const TopicEntry& entry) {
  producer_->send(endpoint_.topic, {std::nullopt, entry.encode(), 0}, stop_);
}

}  // namespace tandem
