// The commands that send and read application messages.

#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <iostream>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/terminal.h"
#include "runtime/admin/enqueuing.h"
#include "runtime/admin/subscription.h"

namespace tandem::cli {
namespace {

constexpr uint64_t largest_payload_bytes = 256 * mebibyte;

std::string read_payload(const MessageArguments& typed) {
  if (typed.payload && typed.file) throw usage_error("the payload is given twice", "remove it, or --file");
  if (typed.payload) return *typed.payload;
  const std::string path = typed.file.value_or("-");
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::istream& input = path == "-" ? std::cin : file;
  std::string payload;
  for (std::string block(mebibyte, '\0'); input.read(block.data(), std::ssize(block)).gcount() > 0;) {
    payload.append(block, 0, input.gcount());
    if (payload.size() > largest_payload_bytes) {
      throw usage_error(fmt::format("a payload may have up to {}", format_size(largest_payload_bytes)));
    }
  }
  if (!input.eof()) throw usage_error(fmt::format("{} cannot be read", path), "name a file that can");
  return payload;
}

// Flush before acknowledging, or a crash could lose events that were still buffered.
void flush_output() {
  if (std::fflush(stdout) != 0) throw operator_error("the output cannot be written");
}

uint64_t print_waiting(Subscription& subscription, const Arguments& arguments, const std::stop_token& stop) {
  const MessageArguments& typed = arguments.message;
  Clock& clock = system_clock();
  const Duration deadline = clock.elapsed() + (typed.wait ? parse_timeout(*typed.wait) : 0s);
  const auto settle = [&] {
    flush_output();
    if (typed.auto_ack && !wait_until_output_is_read(stop))
      throw operator_error("the output's reader has ended before its last lines, which will come again");
    if (typed.auto_ack) subscription.acknowledge_all();
    subscription.release();
  };
  uint64_t count = 0;
  for (Interval settling(clock, 1s); count != arguments.limit && !stop.stop_requested();) {
    if (const std::optional<Tree> event = subscription.next()) {
      fmt::print("{}\n", event->to_json());
      ++count;
    } else if (typed.follow || (count == 0 && clock.elapsed() < deadline)) {
      flush_output();
      clock.sleep(10ms, {});
    } else {
      break;
    }
    if (settling.due()) settle();
  }
  settle();
  return count;
}

}  // namespace

Exit enqueue(const Arguments& arguments) {
  MessageArguments typed = arguments.message;
  const Message::Format format = typed.change ? Message::Format::change : Message::format_named(typed.format);
  if (typed.change && (typed.payload || typed.format != "text")) {
    throw usage_error("a change has no topic or format", "write `tandem enqueue --change JSON`");
  }
  if (typed.change && !typed.topic.empty()) typed.payload = typed.topic;
  if (typed.change) typed.topic = "change";
  if (typed.topic.empty()) {
    throw usage_error("a message needs a topic", "write `tandem enqueue TOPIC PAYLOAD`");
  }
  const Setup setup = find_setup(arguments);
  const CaptureConfig& capture = chosen_capture(setup, arguments.trail);
  const std::string payload = read_payload(typed);
  enqueue_message(setup, capture, {typed.topic, format, payload}, {});
  return Exit::done;
}

Exit dequeue(const Arguments& arguments) {
  const MessageArguments& typed = arguments.message;
  const std::stop_token stop = stop_on_signal();
  const Setup setup = find_setup(arguments);
  const Subscriber subscriber = Subscribers(setup).find(typed.subscriber);
  if (subscriber.has_lost_its_trail) {
    log::warning("{} reads a new trail from its start. Whatever it had not read of the old one is lost",
                 subscriber.name);
  }
  Subscription subscription(setup, subscriber);
  if (typed.ack) subscription.acknowledge(ChangeId::parse(*typed.ack));
  if (typed.ack && !typed.wait && !typed.follow && !arguments.limit) return Exit::done;
  const uint64_t count = print_waiting(subscription, arguments, stop);
  if (count > 0 && !typed.auto_ack && log::on_terminal()) {
    log::info("these come again until `tandem dequeue {} --ack ID`", typed.subscriber);
  }
  return count == 0 && typed.wait && !typed.follow ? Exit::unhealthy : Exit::done;
}

Exit subscribers_list(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  Json json = Json::array();
  std::vector<std::vector<std::string>> rows = {{"SUBSCRIBER", "TRAIL", "POSITION", "WAITING"}};
  for (const Subscriber& subscriber : Subscribers(setup).list()) {
    Json& entry = json.emplace_back(Json{{"name", subscriber.name},
                                         {"trail", subscriber.trail},
                                         {"position", subscriber.acknowledged.position.to_string()}});
    try {
      uint64_t waiting = 0;
      for (Subscription subscription(setup, subscriber); subscription.next();) ++waiting;
      entry["waiting"] = waiting;
    } catch (const Error& error) {
      entry["error"] = error.what();
    }
    rows.push_back({subscriber.name, subscriber.trail, entry["position"],
                    entry.contains("error") ? entry["error"].get<std::string>() : entry["waiting"].dump()});
  }
  if (arguments.json) {
    print(json);
  } else if (json.empty()) {
    fmt::print("There are no subscribers.\n");
  } else {
    print_table(rows);
  }
  return Exit::done;
}

Exit subscribers_add(const Arguments& arguments) {
  const MessageArguments& typed = arguments.message;
  const Setup setup = find_setup(arguments);
  const std::string& trail = chosen_capture(setup, arguments.trail).name;
  const Interest interest{typed.topics, arguments.tables, typed.where};
  require_fit_interest(setup, trail, interest);
  Subscribers(setup).add(typed.subscriber, trail, interest);
  fmt::print("The trail of {} is now kept for {}.\n", trail, typed.subscriber);
  return Exit::done;
}

Exit subscribers_drop(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const std::string name = Subscribers(setup).find(arguments.message.subscriber).name;
  if (setup.config().find_subscriber(name) != nullptr) {
    throw usage_error(fmt::format("{} is in the config", name),
                      fmt::format("remove [subscriber.{}] first", name));
  }
  if (!confirm(fmt::format("{} will never get what it has not acknowledged.", name), arguments.yes)) {
    return Exit::unhealthy;
  }
  Subscribers(setup).drop(name);
  return Exit::done;
}

}  // namespace tandem::cli
