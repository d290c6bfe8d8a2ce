#include "runtime/service/alert_channel.h"

#include <fmt/format.h>
#include <httplib.h>

#include "base/deadline.h"
#include "base/process.h"

namespace tandem {
namespace {

constexpr Duration time_limit = 10s;

void post(const Webhook& webhook, const std::string& body, const std::stop_token& stop) {
  httplib::Client client(webhook.origin);
  if (!client.is_valid()) throw usage_error(webhook.origin + " is not an address that can be reached");
  client.set_connection_timeout(time_limit / 2);
  client.set_read_timeout(time_limit);
  client.set_write_timeout(time_limit);
  client.set_url_encode(false);
  if (!webhook.user.empty()) client.set_basic_auth(webhook.user, webhook.password);
  httplib::Request request;
  request.method = "POST";
  request.path = webhook.path;
  request.headers = {webhook.headers.begin(), webhook.headers.end()};
  request.body = body;
  if (!request.has_header("Content-Type")) request.set_header("Content-Type", "application/json");
  // Discard the response body, which may be of any size.
  request.content_receiver = [&](const char*, size_t, uint64_t, uint64_t) { return !stop.stop_requested(); };
  const std::stop_callback cut_short(stop, [&] { client.stop(); });
  const httplib::Result answer = client.send(request);
  throw_if_stopped(stop);
  if (!answer) {
    throw transient_error(
        fmt::format("{} gave no answer ({})", webhook.origin, httplib::to_string(answer.error())));
  }
  if (answer->status / 100 != 2) {
    throw transient_error(fmt::format("{} answered {}", webhook.origin, answer->status));
  }
}

}  // namespace

void send_alert(const AlertChannel& channel, const std::string& body,
                const std::map<std::string, std::string>& environment, const std::stop_token& stop) {
  const Deadline deadline(system_clock(), time_limit, stop);
  try {
    if (channel.command.empty()) return post(channel.webhook, body, deadline.token());
    const Program program{
        .arguments = channel.command, .environment = environment, .input = body + "\n", .show_output = true};
    const ProgramResult result = run_program(program, deadline.token());
    if (result.exit_status == 0) return;
    throw transient_error(fmt::format("{} ended with status {}{}", channel.command.front(),
                                      result.exit_status, result.errors.empty() ? "" : ": " + result.errors));
  } catch (const Stopped&) {
    throw_if_stopped(stop);
    throw transient_error("it took more than ten seconds");
  }
}

}  // namespace tandem
