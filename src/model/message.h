#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/change.h"

namespace tandem {

constexpr size_t longest_topic_bytes = 200;

// A message that an application has enqueued. Its views point into the change or the text that it came from.
struct Message {
  // A `change` is JSON that describes a row change.
  enum class Format : uint8_t { text, json, bytes, change };
  static constexpr std::array<std::string_view, 4> format_names = {"text", "json", "bytes", "change"};

  // Returns `text` for an unknown name.
  static Format format_named(std::string_view name);
  static Message of(const Change& change);
  std::string_view format_name() const { return format_names.at(static_cast<size_t>(format)); }

  std::string_view topic;
  Format format = Format::text;
  std::string_view payload;
};

// Carries a message as a change: a row of topic, format and payload, in a table that no database has.
class MessageNote {
 public:
  explicit MessageNote(const Message& message);
  MessageNote(const MessageNote&) = delete;
  MessageNote& operator=(const MessageNote&) = delete;

  static const SharedSchema& schema();
  // The result points into this note.
  Change change() const { return {.operation = Operation::message, .schema = &schema(), .after = values_}; }

 private:
  std::array<Value, 3> values_;
};

}  // namespace tandem
