#include <algorithm>
#include <stop_token>

#include "base/log.h"
#include "base/text.h"
#include "copy/copy_records.h"
#include "runtime/plan/apply_goal.h"
#include "runtime/setup/subscribers.h"
#include "runtime/stages/route_stages.h"
#include "runtime/status/overview.h"
#include "transport/kafka_receiver.h"
#include "transport/socket_receiver.h"

namespace tandem {
namespace {

// Errors can quote rows, so the sender learns only the state.
void report_on_readers(const Setup& setup, const std::string& trail, Receipt& receipt) {
  receipt.applied = receipt.durable;
  for (const TrailUse& reader : setup.config().readers_of(trail)) {
    const StageStatus status = read_status(setup, reader.name);
    const std::optional<Position> applied = status.parked > 0 ? std::nullopt : applied_through(setup, status);
    receipt.applied = applied && receipt.applied ? std::min(applied, receipt.applied) : std::nullopt;
    if (status.parked > 0) {
      receipt.trouble = fmt::format("at the far end, {} has parked transactions", reader.name);
    } else if (status.state == StageState::failed || status.state == StageState::retrying ||
               setup.stage(reader.name).is_paused()) {
      receipt.trouble =
          fmt::format("at the far end, {} is in the state {}", reader.name, name_of(status.state));
    } else if (status.kind == "send" && !status.error.empty()) {
      receipt.trouble = status.error;
    }
  }
}

// The oldest position that the trail's applies need, so that a standby host can skip what their targets have
// applied. Zero unless all readers are applies that have followed this same trail.
Position first_needed_by_readers(const Setup& setup, const std::string& trail, const TrailSource& source,
                                 const std::stop_token& stop) {
  const Config& config = setup.config();
  const std::vector<std::string> applies = config.consumers_of(trail);
  if (applies.empty() || applies.size() != holders_of(config, trail).size()) return {};
  Position first = not_logged_yet;
  for (const std::string& name : applies) {
    const auto target = setup.open_target(config.apply(name), stop);
    const StoredCopies copies = CopyRecords(*target, setup.stage(name).id()).read_copies();
    const bool follows_it = copies.trail_id == source.trail_id && copies.staged.empty();
    first =
        std::min(first, follows_it ? target->progress().read_position().value_or(Position()) : Position());
    if (follows_it) target->progress().make_read_position_durable();
  }
  return first;
}

void set_goal_from_afar(const Setup& setup, const CaptureConfig& capture, CaptureLink& link, Clock& clock,
                        const std::stop_token& stop) {
  for (; !link.goal(); clock.sleep(50ms, stop)) {
    try {
      const auto source = setup.open_source(capture, capture.name, stop);
      source->snapshots().note_schema();
      source->sequences().note_sequences({});
      link.set_goal(source->snapshots().current_position());
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

void admit_sender(const Setup& setup, const CaptureConfig& capture, const std::vector<std::string>& names) {
  if (!capture.receive->link.tls) return;
  std::vector<std::string> senders = capture.receive->senders;
  if (senders.empty()) senders = {setup.stage(capture.name).read_first_sender()};
  if (!names.empty() &&
      (senders.front().empty() || std::ranges::find_first_of(names, senders) != names.end()))
    return;
  throw Refusal(fmt::format("{} is not among the senders of {}",
                            names.empty() ? "a certificate without a name" : names.front(), capture.name),
                fmt::format("list it in senders, in [receive.{}]", capture.name));
}

}  // namespace

void run_receive(const Setup& setup, const CaptureConfig& capture, Listeners& listeners, bool once,
                 CaptureLink& link, ProgressBoard& board, Clock& clock, const std::stop_token& stop) {
  const std::string& name = capture.name;
  const Link& from = capture.receive->link;
  const ReceiveSettings settings{name,
                                 setup.trail(name),
                                 capture.trail_limit_bytes,
                                 holders_of(setup.config(), name),
                                 [&](const TrailSource& source) { setup.write_trail_source(name, source); },
                                 link.wakeups,
                                 board,
                                 clock};
  ThreadGroup goal_setter;
  if (once) {
    goal_setter.start([&](const std::stop_token& own_stop) {
      while (true) {
        set_goal_from_afar(setup, capture, link, clock, own_stop);
        clock.sleep(50ms, own_stop);
      }
    });
  }
  if (from.kafka) {
    receive_from_kafka(
        {*from.kafka, from.timeout,
         [&](const TrailSource& source) { return first_needed_by_readers(setup, name, source, stop); }},
        settings, stop);
  }
  const StageFolder folder = setup.stage(name);
  ListenerSettings reception{
      .admit = [&](const std::vector<std::string>& names) { admit_sender(setup, capture, names); },
      .channel_path = folder.channel_path(),
      .timeout = from.timeout};
  reception.remember = [&](const std::vector<std::string>& names) {
    if (!names.empty() && folder.read_first_sender().empty()) folder.write_first_sender(names.front());
  };
  reception.report = [&](Receipt& receipt) {
    report_on_readers(setup, name, receipt);
    // Report no progress before this run's goal is applied: a sender with --once would exit on it, perhaps
    // before it has been asked for that goal.
    if (once && (!link.goal() || receipt.applied < link.goal())) receipt.applied.reset();
  };
  receive_from_senders(*listeners.at(from.address, from.tls), reception, settings, stop);
}

}  // namespace tandem
