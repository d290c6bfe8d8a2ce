// The routes that send and read application messages.

#include <algorithm>

#include "base/text.h"
#include "runtime/admin/enqueuing.h"
#include "runtime/admin/subscription.h"
#include "web/routes.h"

namespace tandem {
namespace {

constexpr uint64_t usual_events = 100;
constexpr uint64_t most_events = 10'000;
// An answer takes no more events once it has this size, so its last event can exceed it.
constexpr uint64_t full_answer_bytes = 16 * mebibyte;
constexpr Duration longest_wait = 60s;

Message::Format format_of(const RequestParams& question, const Tree& payload) {
  const std::string name =
      question.text("format").value_or(payload.kind == Tree::Kind::text ? "text" : "json");
  if (std::ranges::count(Message::format_names, name) == 0) {
    throw usage_error("format must be text, json, bytes or change");
  }
  return Message::format_named(name);
}

std::string payload_as(Message::Format format, const Tree& payload) {
  if (format == Message::Format::json || format == Message::Format::change) return payload.to_json();
  if (format == Message::Format::text) {
    if (payload.kind != Tree::Kind::text) throw usage_error("a text payload must be a string");
    return payload.text;
  }
  const Tree* digits = payload.find("hex");
  std::string bytes;
  if (digits == nullptr || digits->kind != Tree::Kind::text || !append_unhexed(bytes, digits->text)) {
    throw usage_error("a payload of bytes must be pairs of hexadecimal digits", R"(send {"hex": "00ff"})");
  }
  return bytes;
}

Answer send_message(const Call& call) {
  const RequestParams& question = call.question;
  const Tree* given = question.find("payload");
  if (given == nullptr) throw usage_error("payload is missing", "add it");
  const Message::Format format = format_of(question, *given);
  const std::string topic = format == Message::Format::change ? "change" : question.required_text("topic");
  const std::string payload = payload_as(format, *given);
  const CaptureConfig& capture = chosen_capture(*call.setup, question.text("trail").value_or(""));
  enqueue_message(*call.setup, capture, {topic, format, payload}, call.stop);
  return Answer::of({{"trail", capture.name}, {"topic", topic}});
}

// A response can be lost in transit, so only a later request acknowledges its events.
Answer read_messages(const Call& call) {
  const RequestParams& question = call.question;
  const uint64_t limit = question.number("limit", most_events).value_or(usual_events);
  const std::optional<Duration> wait = parse_duration(question.text("wait").value_or("0s"));
  if (!wait || *wait > longest_wait)
    throw usage_error("wait must be a duration of up to 60s", "write it like 30s");
  Subscription subscription(*call.setup, Subscribers(*call.setup).find(question.required_text("subscriber")));
  if (const auto id = question.text("ack")) subscription.acknowledge(ChangeId::parse(*id));
  Clock& clock = system_clock();
  std::vector<std::string> events;
  uint64_t bytes = 0;
  for (const Duration deadline = clock.elapsed() + *wait;
       events.size() < limit && bytes < full_answer_bytes;) {
    if (const std::optional<Tree> event = subscription.next()) {
      bytes += events.emplace_back(event->to_json()).size();
    } else if (events.empty() && clock.elapsed() < deadline) {
      clock.sleep(20ms, call.stop);
    } else {
      break;
    }
  }
  subscription.release();
  return {fmt::format("{{\"events\":[{}]}}\n", join(events, ","))};
}

}  // namespace

std::vector<Route> message_routes() {
  using enum Route::Kind;
  return {{act, "/api/v1/enqueue", {"trail", "topic", "format", "payload"}, send_message},
          {act, "/api/v1/dequeue", {"subscriber", "ack", "limit", "wait"}, read_messages}};
}

}  // namespace tandem
