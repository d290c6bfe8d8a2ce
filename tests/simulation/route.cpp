// Tandem's sender and its arrivals, joined by a line in memory.
#include <algorithm>
#include <utility>

#include "hosts.h"
#include "runtime/stages/route_stages.h"
#include "runtime/stages/send_view.h"
#include "trail/trail_reader.h"
#include "transport/arrivals.h"
#include "transport/sender.h"

namespace tandem::simulation {
namespace {

constexpr const char* peer = "the other host";

// Either end's going breaks the line. What was sent before may still arrive.
class LineEnd {
 public:
  LineEnd(World& world, std::shared_ptr<Line> line, bool is_sender, const std::stop_token& stop)
      : world_(world),
        line_(std::move(line)),
        breaker_(&line_->is_broken, [](bool* is_broken) { *is_broken = true; }),
        out_(is_sender ? line_->outward : line_->back),
        in_(is_sender ? line_->back : line_->outward),
        travel_(world.network.connect(stop)) {}

  void send(MessageType type, std::string_view bytes) {
    travel_();
    if (line_->is_broken) throw transient_error("the line is broken");
    out_.push_back({type, std::string(bytes)});
  }

  std::optional<WireMessage> receive(Duration at_most) {
    world_.scheduler.wait_until([&] { return !in_.empty() || line_->is_broken; }, at_most);
    travel_();
    if (in_.empty() && line_->is_broken) throw transient_error("the line is broken");
    if (in_.empty()) return std::nullopt;
    WireMessage message = std::move(in_.front());
    in_.pop_front();
    return message;
  }

  std::string await() {
    const std::optional<WireMessage> message = receive(5s);
    if (!message) throw transient_error("the other host is silent");
    return message->bytes;
  }

 private:
  World& world_;
  std::shared_ptr<Line> line_;
  memory::Claim breaker_;
  std::deque<WireMessage>& out_;
  std::deque<WireMessage>& in_;
  Server::Travel travel_;
};

class ChannelOutlet : public Outlet {
 public:
  ChannelOutlet(World& world, const std::stop_token& stop)
      : clock_(world.scheduler), line_(world, world.calling = std::make_shared<Line>(), true, stop) {}

  Checkpoint open(const TrailSource& source, const Checkpoint& start,
                  const Checkpoint& /*released*/) override {
    line_.send(MessageType::hello, Hello{"received", 0, source, start}.encode());
    return {Welcome::decode(line_.await(), peer).resume};
  }

  Duration heartbeat_interval() const override { return 250ms; }
  void set_manifest(const Manifest& manifest) override {
    line_.send(MessageType::manifest, manifest.encode());
  }
  void add_changes(std::string_view part) override { line_.send(MessageType::changes, part); }
  void end_group(const GroupEnd& end) override { line_.send(MessageType::checkpoint, end.encode()); }

  std::optional<Receipt> receipt() override {
    while (const auto message = line_.receive({})) receipt_ = Receipt::decode(message->bytes, peer);
    return receipt_;
  }

  // The far host has no apply, so it never calls.
  std::unique_ptr<Channel> await_call(const std::stop_token& stop) override {
    while (true) clock_.sleep(1h, stop);
  }

 private:
  Clock& clock_;
  LineEnd line_;
  std::optional<Receipt> receipt_;
};

bool is_same(const Change& a, const Change& b) {
  return a.operation == b.operation && a.table() == b.table() && std::ranges::equal(a.before, b.before) &&
         std::ranges::equal(a.after, b.after);
}

// Reads the transaction that has just begun.
bool is_next_of_source(const SourceDatabase& source, Position last, Position position, TrailReader& reader) {
  if (source.after(last) == source.log.end() || source.after(last)->header.position != position) return false;
  for (const std::vector<Commit::Step> steps = source.after(last)->steps; const Commit::Step& step : steps) {
    const Change* change = reader.next_change();
    if (change == nullptr || !is_same(*change, step.change())) return false;
  }
  return reader.next_change() == nullptr;
}

}  // namespace

void send_to_far_host(World& world, const Setup& setup, CaptureLink& link, ProgressBoard& board,
                      const std::stop_token& stop) {
  const SendConfig& send = *setup.config().find_send("send");
  await_trail(setup, send.trail, link, world.scheduler, stop);
  ChannelOutlet outlet(world, stop);
  const Trail trail = setup.trail(send.trail);
  const SendSettings settings{
      .cursor = send.name,
      .source = {setup.stage(send.trail).id(), trail.oldest_segment().trail_id, "memory", "memory"},
      .complete_at_us = [] { return int64_t{0}; },
      .on_open = [] {},
      .on_progress = [](Position, Position) {}};
  send_trail(trail, *make_send_view(setup, send), outlet, settings, link.wakeups, board, world.scheduler,
             stop);
}

void receive_from_near_host(World& world, EventCount& wakeups, ProgressBoard& board,
                            const std::stop_token& stop) {
  while (!world.calling) world.scheduler.sleep(50ms, stop);
  LineEnd line(world, std::exchange(world.calling, nullptr), false, stop);
  const Hello hello = Hello::decode(line.await(), peer);
  const ReceiveSettings settings{"received",
                                 Trail(*world.far_disk, far_trail),
                                 64 * kibibyte,
                                 {"consumer"},
                                 [](const TrailSource&) {},
                                 wakeups,
                                 board,
                                 world.scheduler};
  Arrivals arrivals(settings, hello.source, hello.start, peer);
  line.send(MessageType::welcome, Welcome{1, arrivals.position()}.encode());
  Position told;
  const auto send_receipt = [&] {
    if (std::exchange(told, arrivals.durable()) == told) return;
    world.check_durable(*world.far_disk, far_trail, told);
    line.send(MessageType::receipt, Receipt{told}.encode());
  };
  for (;; send_receipt()) {
    const WireMessage message = line.receive(100ms).value_or(WireMessage());
    ByteReader in(message.bytes, peer);
    if (message.type == MessageType::manifest) arrivals.set_manifest(Manifest::decode(in));
    if (message.type == MessageType::changes) arrivals.add_changes(message.bytes);
    if (message.type != MessageType::checkpoint) continue;
    arrivals.end_group(GroupEnd::decode(message.bytes, peer));
    arrivals.wait_for_room(stop, send_receipt);
  }
}

// Like an apply, it keeps its position on a target that no power cut reaches, and its cursor behind that.
void consume_far_trail(World& world, EventCount& wakeups, const std::stop_token& stop) {
  const Trail trail(*world.far_disk, far_trail);
  while (!trail.exists()) world.scheduler.sleep(100ms, stop);
  if (!world.consumed) world.consumed = trail.oldest_segment().start.position;
  Position& consumed = *world.consumed;
  TrailReader reader(trail, consumed);
  for (Position released;;) {
    const uint64_t seen = wakeups.count();
    reader.refresh();
    while (const TransactionHeader* transaction = reader.next_transaction()) {
      if (!is_next_of_source(world.source, consumed, transaction->position, reader)) {
        throw operator_error("the far trail differs from the source's log after " + consumed.to_string());
      }
      consumed = reader.position();
    }
    if (world.source.after(consumed) != world.source.after(reader.position())) {
      throw operator_error("the far trail lacks a transaction after " + consumed.to_string());
    }
    consumed = reader.position();
    if (std::exchange(released, consumed) != consumed) trail.write_cursor("consumer", consumed);
    world.scheduler.wait(wakeups, seen, 1s, stop);
  }
}

}  // namespace tandem::simulation
