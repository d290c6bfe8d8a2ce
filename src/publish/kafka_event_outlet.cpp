#include <fmt/format.h>

#include <map>
#include <stop_token>
#include <unordered_set>
#include <utility>

#include "base/bytes.h"
#include "kafka/consumer.h"
#include "kafka/producer.h"
#include "publish/event_outlet.h"

namespace tandem {
namespace {

class KafkaEventOutlet : public EventOutlet {
 public:
  KafkaEventOutlet(EventTopics topics, std::stop_token stop)
      : topics_(std::move(topics)),
        stop_(std::move(stop)),
        producer_(topics_.endpoint, fmt::format("tandem.{}.{}", topics_.prefix, topics_.publisher),
                  topics_.timeout,
                  {{"compression.codec", "lz4"}, {"linger.ms", "20"}, {"message.max.bytes", "8000000"}}) {}

  Bookmark open() override {
    producer_.create_topic(bookmarks_, 1, compacted_topic(), stop_);
    producer_.fence(stop_);
    // Another publisher's open transaction hides all that follows it, so the topic may seem to end early.
    // Write a marker and read up to it, to be sure of seeing the latest bookmark.
    const std::string end_marker = fmt::format("{:016x}", random_number());
    producer_.send(bookmarks_, {topics_.publisher + " opened", end_marker, 0}, stop_);
    producer_.commit(stop_);
    std::map<std::string, std::string> stored =
        KafkaConsumer(topics_.endpoint, bookmarks_, topics_.timeout).read_through(end_marker, stop_);
    tables_ = stored[topics_.publisher + " tables"];
    return {stored[topics_.publisher + " position"], tables_};
  }

  void send(const Event& event) override {
    if (known_topics_.insert(event.topic).second)
      producer_.create_topic(event.topic, topics_.partitions, {}, stop_);
    KafkaRecord record{event.key, event.value};
    if (event.other_key) record.headers.push_back(*event.other_key);
    producer_.send(event.topic, record, stop_);
  }

  void commit(const Bookmark& bookmark) override {
    if (std::exchange(tables_, bookmark.tables) != bookmark.tables) {
      producer_.send(bookmarks_, {topics_.publisher + " tables", bookmark.tables, 0}, stop_);
    }
    producer_.send(bookmarks_, {topics_.publisher + " position", bookmark.position, 0}, stop_);
    producer_.commit(stop_);
  }

  bool keeps_truncate_in_order(const std::string& topic) override {
    return producer_.is_one_plain_log(topic, stop_);
  }

  void probe() override { producer_.ping(stop_); }

 private:
  EventTopics topics_;
  std::stop_token stop_;
  KafkaProducer producer_;
  std::string bookmarks_ = topics_.prefix + ".tandem-positions";
  std::string tables_;
  std::unordered_set<std::string> known_topics_;
};

}  // namespace

std::unique_ptr<EventOutlet> make_kafka_event_outlet(EventTopics topics, std::stop_token stop) {
  return std::make_unique<KafkaEventOutlet>(std::move(topics), std::move(stop));
}

}  // namespace tandem
