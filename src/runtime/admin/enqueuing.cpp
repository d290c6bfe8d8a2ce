#include "runtime/admin/enqueuing.h"

#include "base/text.h"
#include "base/tree.h"
#include "rules/hand_made.h"

namespace tandem {
namespace {

void require_sensible_message(const Message& message, const Manifest& manifest) {
  if (message.topic.empty() || message.topic.size() > longest_topic_bytes || !is_valid_utf8(message.topic)) {
    throw usage_error(fmt::format("a message needs a topic of 1 to {} bytes of UTF-8", longest_topic_bytes),
                      "write `tandem enqueue TOPIC PAYLOAD`");
  }
  if (message.format == Message::Format::text && !is_valid_utf8(message.payload)) {
    throw usage_error("the payload is not UTF-8 text", "add --format bytes");
  }
  try {
    if (message.format == Message::Format::json) Tree::parse_json(message.payload);
    if (message.format == Message::Format::change) const HandMadeChange change(message.payload, manifest);
  } catch (const Error& error) {
    throw usage_error(fmt::format("the payload makes no sense: {}", error.what()), error.fix());
  }
}

}  // namespace

const CaptureConfig& chosen_capture(const Setup& setup, const std::string& trail) {
  const std::vector<CaptureConfig>& captures = setup.config().captures;
  if (!trail.empty() || captures.empty()) return setup.config().capture(trail);
  if (captures.size() == 1) return captures.front();
  throw usage_error("the config has several trails",
                    "add " + join(captures, " or ",
                                  [](const CaptureConfig& capture) { return "--trail " + capture.name; }));
}

void enqueue_message(const Setup& setup, const CaptureConfig& capture, const Message& message,
                     const std::stop_token& stop) {
  const auto manifest = setup.trail(capture.name).read_manifest();
  if (!manifest) {
    throw usage_error(
        fmt::format("capture {} has not run yet, so nothing would read the message", capture.name),
        "`tandem run` starts it");
  }
  require_sensible_message(message, *manifest);
  setup.open_source(capture, capture.name, stop)->messages().enqueue(message);
}

}  // namespace tandem
