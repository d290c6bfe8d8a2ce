#include "runtime/setup/subscribers.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view magic = "TNDMSUBS";
constexpr std::string_view suffix = ".subscriber";

std::string encode(const Subscriber& subscriber) {
  std::string out;
  put_string(out, subscriber.trail);
  put_fixed(out, subscriber.trail_id);
  subscriber.acknowledged.position.encode(out);
  put_varint(out, subscriber.acknowledged.number);
  put_string(out, subscriber.renames);
  if (!subscriber.interest) return out;
  put_strings(out, subscriber.interest->topics);
  put_strings(out, subscriber.interest->tables);
  put_string(out, subscriber.interest->where);
  return out;
}

}  // namespace

ChangeId ChangeId::parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const auto position = Position::parse(text.substr(0, colon));
  const auto number =
      colon == std::string::npos ? std::nullopt : parse_integer<uint64_t>(text.substr(colon + 1));
  if (position && position->ordinal > 0 && number) return {*position, *number};
  throw usage_error(fmt::format("\"{}\" is not an id", text), "give the id that `tandem dequeue` printed");
}

std::string ChangeId::to_string() const { return fmt::format("{}:{}", position.to_string(), number); }

StageRules Interest::rules() const {
  StageRules rules;
  const std::optional<ConfigExpression> condition =
      where.empty() ? std::nullopt : std::optional(ConfigExpression{where, where, "--where"});
  for (const std::string& table : tables) rules.include.push_back({.table = table, .where = condition});
  for (const std::string& topic : topics.empty() && tables.empty() ? std::vector<std::string>{"*"} : topics) {
    rules.include.push_back({.topic = topic, .where = condition});
  }
  return rules;
}

std::optional<Subscriber> Subscribers::read(const std::string& name) const {
  const std::string path = fmt::format("{}/{}{}", directory(), name, suffix);
  const auto contents = is_fit_stage_name(name) ? setup_.files().read_file(path) : std::nullopt;
  if (!contents) return std::nullopt;
  const auto payload = unseal(magic, *contents, path);
  if (!payload) {
    throw operator_error(path + " is damaged",
                         "restore it from a backup, or remove it to read the trail from its start");
  }
  ByteReader in(*payload, path);
  Subscriber subscriber{.name = name,
                        .trail = std::string(in.string()),
                        .trail_id = in.fixed<uint64_t>(),
                        .acknowledged = {Position::decode(in), in.varint()},
                        .renames = std::string(in.string())};
  if (!in.at_end()) subscriber.interest = {in.strings(), in.strings(), std::string(in.string())};
  return subscriber;
}

// Applies the current config. If the trail has been replaced, the old position is meaningless and is reset.
Subscriber Subscribers::as_of_now(Subscriber subscriber) const {
  if (const SubscriberConfig* configured = setup_.config().find_subscriber(subscriber.name)) {
    subscriber.trail = configured->trail;
    subscriber.interest.reset();
  }
  const Trail trail = setup_.trail(subscriber.trail);
  if (!trail.exists()) return subscriber;
  if (const SegmentHeader oldest = trail.oldest_segment(); oldest.trail_id != subscriber.trail_id) {
    subscriber.has_lost_its_trail = subscriber.trail_id != 0;
    subscriber.trail_id = oldest.trail_id;
    subscriber.acknowledged = {oldest.start.position};
  }
  return subscriber;
}

std::set<std::string> Subscribers::names() const {
  std::set<std::string> names;
  for (const SubscriberConfig& subscriber : setup_.config().subscribers) names.insert(subscriber.name);
  for (const std::string& file : setup_.files().list(directory())) {
    if (file.ends_with(suffix)) names.insert(file.substr(0, file.size() - suffix.size()));
  }
  return names;
}

std::vector<std::string> Subscribers::names_on(const std::string& trail) const {
  std::vector<std::string> found;
  for (const std::string& name : names()) {
    const SubscriberConfig* configured = setup_.config().find_subscriber(name);
    if ((configured != nullptr ? configured->trail : read(name).value_or(Subscriber()).trail) == trail) {
      found.push_back(name);
    }
  }
  return found;
}

std::vector<Subscriber> Subscribers::list() const {
  std::vector<Subscriber> all;
  for (const std::string& name : names()) all.push_back(find(name));
  return all;
}

Subscriber Subscribers::find(const std::string& name) const {
  const std::optional<Subscriber> stored = read(name);
  if (stored || setup_.config().find_subscriber(name) != nullptr) {
    return as_of_now(stored.value_or(Subscriber{name}));
  }
  throw usage_error(fmt::format("there is no subscriber named \"{}\"", hide_passwords(name)),
                    fmt::format("add [subscriber.NAME] to the config, or run `tandem subscribers add NAME{}`",
                                setup_.command_suffix()));
}

void Subscribers::add(const std::string& name, const std::string& trail, const Interest& interest) const {
  if (!is_fit_stage_name(name)) {
    throw usage_error(fmt::format("\"{}\" cannot be the name of a subscriber", hide_passwords(name)),
                      "use up to 40 letters, digits, '_' and '-'");
  }
  const std::optional<Subscriber> stored = read(name);
  if (setup_.config().find_subscriber(name) != nullptr ||
      (stored && (stored->interest != interest || stored->trail != trail))) {
    throw usage_error(fmt::format("there is a subscriber named {} already", name),
                      "drop it first, or choose another name");
  }
  store(as_of_now(stored.value_or(Subscriber{name, trail, interest})), true);
}

void Subscribers::store(const Subscriber& subscriber, bool is_new) const {
  FileSystem& files = setup_.files();
  files.make_directory(directory());
  std::unique_ptr<FileLock> lock;
  while (!(lock = files.try_lock(directory() + "/lock"))) system_clock().sleep(1ms, {});
  if (!is_new && subscriber.interest && !read(subscriber.name)) {
    throw operator_error(fmt::format("the subscriber {} has been dropped", subscriber.name));
  }
  Subscriber newest = subscriber;
  if (const auto stored = read(subscriber.name); stored && stored->trail_id == subscriber.trail_id) {
    newest.acknowledged = std::max(newest.acknowledged, stored->acknowledged);
    if (stored->renames.size() > newest.renames.size()) newest.renames = stored->renames;
  }
  const Trail trail = setup_.trail(subscriber.trail);
  const auto [position, number] = newest.acknowledged;
  // The cursor moves last, so that after a crash the trail still reaches back to the stored position.
  files.replace_file(fmt::format("{}/{}{}", directory(), subscriber.name, suffix),
                     seal(magic, encode(newest)));
  trail.write_cursor(cursor_of(subscriber.name),
                     {position.ordinal - (number == ChangeId::after_all ? 0 : 1), position.notation});
}

void Subscribers::drop(const std::string& name) const {
  for (const CaptureConfig& capture : setup_.config().captures) {
    setup_.trail(capture.name).remove_cursor(cursor_of(name));
  }
  setup_.files().remove(fmt::format("{}/{}{}", directory(), name, suffix));
}

SubscriberConfig Subscribers::config_of(const Subscriber& subscriber) const {
  if (!setup_.trail(setup_.config().capture(subscriber.trail).name).manifest_digest()) {
    throw usage_error(fmt::format("capture {} has not run yet", subscriber.trail), "`tandem run` starts it");
  }
  if (const SubscriberConfig* configured = setup_.config().find_subscriber(subscriber.name)) {
    return *configured;
  }
  if (!subscriber.interest) {
    throw usage_error(fmt::format("subscriber {} is no longer in the config", subscriber.name),
                      "put it back, or `tandem subscribers drop` it");
  }
  StageRules rules = subscriber.interest->rules();
  rules.context = setup_.config().capture(subscriber.trail).rules.context;
  auto [tables, complete] = subscriber_routing(std::move(rules));
  return {subscriber.name, subscriber.trail, std::move(tables), std::move(complete)};
}

std::vector<std::string> holders_of(const Config& config, const std::string& trail) {
  std::vector<std::string> names;
  for (const TrailUse& reader : config.readers_of(trail)) names.push_back(reader.name);
  for (const SubscriberConfig& subscriber : config.subscribers) {
    if (subscriber.trail == trail) names.push_back(Subscribers::cursor_of(subscriber.name));
  }
  return names;
}

}  // namespace tandem
