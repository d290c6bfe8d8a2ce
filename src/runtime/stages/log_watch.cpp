#include "runtime/stages/log_watch.h"

#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

constexpr Duration watch_interval = 2s;

}  // namespace

void watch_source_log(const Setup& setup, const CaptureConfig& capture, Supervisor& supervisor, Clock& clock,
                      const std::stop_token& stop) {
  log::set_thread_label(capture.name);
  std::unique_ptr<Source> source;
  bool was_over_limit = false;
  const auto look = [&] {
    if (!source) source = setup.open_source(capture, capture.name, stop);
    const auto held = source->log().held_log();
    const bool is_over_limit = held && held->bytes > capture.source_log_limit_bytes;
    const bool has_just_crossed = !std::exchange(was_over_limit, is_over_limit) && is_over_limit;
    if (!is_over_limit) return supervisor.set_source_log(held, std::nullopt);

    const std::string cause =
        fmt::format("the source holds {} of log for Tandem, over source_log_limit ({})",
                    format_size(held.value_or(HeldLog()).bytes), format_size(capture.source_log_limit_bytes));
    const Error alert = operator_error(cause, "get the capture and its applies moving, or raise the limit");
    supervisor.set_source_log(held, alert);
    if (capture.on_log_limit == LogLimitAction::release) {
      supervisor.fail(operator_error(cause + ", so Tandem has let go of it, as on_log_limit asks",
                                     restart_capture_advice(setup.capture_setup(capture))));
      source->log().release_log();
    } else if (has_just_crossed) {
      log::warning("{}", alert.cause_and_fix());
    }
  };

  try {
    for (Duration pause = 200ms;; pause = watch_interval) {
      clock.sleep(pause, stop);
      try {
        look();
      } catch (const Error& error) {
        log::debug("cannot measure the source's log: {}", error.what());
        source.reset();
      }
    }
  } catch (const Stopped&) {
    return;
  }
}

}  // namespace tandem
