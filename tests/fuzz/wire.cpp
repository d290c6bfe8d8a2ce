// The input is what a host has sent. The checksums of its frames are put right, so that a change gets past
// them.
#include <utility>

#include "fuzz.h"
#include "transport/arrivals.h"
#include "transport/channel.h"

namespace tandem::fuzz {
namespace {

class Recording : public Channel {
 public:
  explicit Recording(std::string_view bytes) : rest_(bytes) {}
  const std::string& peer() const override { return peer_; }

 private:
  void put(std::string /*frame*/, const std::stop_token& /*stop*/) override {}

  std::optional<std::string> take(Duration /*at_most*/, const std::stop_token& /*stop*/) override {
    if (rest_.size() < frame_header_bytes) return std::nullopt;
    const std::string_view whole = rest_.substr(0, size_of_frame(rest_, peer_));
    rest_.remove_prefix(whole.size());
    std::string frame(whole.substr(0, frame_header_bytes - sizeof(uint64_t)));
    put_fixed(frame, checksum(whole.substr(frame_header_bytes), checksum(frame)));
    return frame.append(whole.substr(frame_header_bytes));
  }

  std::string peer_ = "the input";
  std::string_view rest_;
};

}  // namespace

void parse(std::string_view input, FileSystem& files) {
  require_wire_preamble(input, "the input");
  Recording channel(input.substr(wire_preamble_bytes));
  const std::string& peer = channel.peer();
  EventCount wakeups;
  ProgressBoard board;
  const ReceiveSettings settings{
      "receive", Trail(files, "/trail"), gibibyte, {}, [](const TrailSource&) {}, wakeups,
      board,     system_clock()};
  std::optional<Arrivals> arrivals;
  while (const std::optional<WireMessage> message = channel.receive({}, {})) {
    const std::string& bytes = message->bytes;
    if (message->type == MessageType::failure) {
      try {
        throw_failure(bytes, peer);
      } catch (const Error&) {
        return;  // whatever kind the peer says that it is
      }
    }
    if (message->type == MessageType::welcome) Welcome::decode(bytes, peer);
    if (message->type == MessageType::receipt) Receipt::decode(bytes, peer);
    if (message->type == MessageType::hello) {
      const Hello hello = Hello::decode(bytes, peer);
      arrivals.emplace(settings, hello.source, hello.start, peer);
    }
    if (!arrivals) continue;
    ByteReader in(bytes, peer);
    if (message->type == MessageType::manifest) arrivals->set_manifest(Manifest::decode(in));
    if (message->type == MessageType::changes) arrivals->add_changes(bytes);
    if (message->type == MessageType::checkpoint) arrivals->end_group(GroupEnd::decode(bytes, peer));
  }
}

}  // namespace tandem::fuzz
