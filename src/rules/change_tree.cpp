#include "rules/change_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "model/message.h"

namespace tandem {
namespace {

using Kind = Tree::Kind;
using Form = Value::Form;

Error nonsense(const std::string& why) { return {ErrorKind::rejected, why}; }

Tree payload_of(const Message& message) {
  if (message.format != Message::Format::json) {
    return {message.format == Message::Format::bytes ? Kind::bytes : Kind::text,
            std::string(message.payload)};
  }
  try {
    return Tree::parse_json(message.payload);
  } catch (const Error&) {
    return Tree::of_text(message.payload);
  }
}

std::optional<double> real_in(std::string_view text) {
  double real = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), real);
  return problem == std::errc() && end == text.end() ? std::optional(real) : std::nullopt;
}

// Lua knows no bytes, and JSON no reals, so either may come back as text.
bool is_unchanged(const Tree& tree, const Value& value, LogicalType type) {
  if (!value.is_sent()) return false;
  const Tree given = tree_of(value, type);
  if (given.kind == Kind::real && tree.kind == Kind::real) {
    return tree.text == fmt::format("{}", real_in(given.text).value_or(0));
  }
  const bool is_text = tree.kind == Kind::text && (given.kind == Kind::real || given.kind == Kind::bytes);
  return (is_text || tree.kind == given.kind) && tree.text == given.text;
}

// The value that `original` has in that column, if `tree` equals it. Otherwise a value that is not sent.
Value unchanged_value(const Tree& tree, const Change& original) {
  const auto column = original.table().find_column(tree.name);
  if (!column) return {};
  for (const Row row : {original.before, original.after}) {
    if (!row.empty() && is_unchanged(tree, row[*column], original.table().columns[*column].type)) {
      return row[*column];
    }
  }
  return {};
}

}  // namespace

Tree tree_of(const Value& value, LogicalType type) {
  const std::string_view content = value.content();
  switch (value.form()) {
    case Form::null: return {};
    case Form::integer:
      return {parse_integer<int64_t>(content) ? Kind::integer : Kind::number, std::string(content)};
    case Form::real: return {Kind::real, std::string(content)};
    case Form::bytes: return {Kind::bytes, std::string(content)};
    default: return type == LogicalType::boolean ? Tree::of_flag(content == "t") : Tree::of_text(content);
  }
}

Tree tree_of(const TableSchema& table, Row row) {
  Tree values{Kind::map};
  values.children.reserve(row.size());
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].is_sent() && row[column].form() != Form::digest) {
      values.add(table.columns[column].name, tree_of(row[column], table.columns[column].type));
    }
  }
  return values;
}

void add_transaction(Tree& event, const TransactionHeader& transaction, std::string_view origin) {
  const auto add = [&](const char* name, Tree value) {
    if (event.find(name) == nullptr) event.add(name, std::move(value));
  };
  add("position", Tree::of_text(transaction.position.to_string()));
  add("commit_time", Tree::of_text(format_time(transaction.commit_time_us)));
  add("origin", Tree::of_text(origin));
  const Provenance& provenance = transaction.provenance;
  if (!provenance.tag.empty()) add("tag", Tree::of_text(provenance.tag));
  Tree attributes{Kind::map};
  for (const auto& [name, value] : provenance.attributes) attributes.add(name, Tree::of_text(value));
  if (!attributes.children.empty()) add("attributes", std::move(attributes));
}

Tree tree_of(const TransactionHeader& transaction, std::string_view origin, const Change& change,
             const TableName& table) {
  constexpr size_t usual_members = 10;
  Tree event{Kind::map};
  event.children.reserve(usual_members);
  event.add("operation", Tree::of_text(name_of(change.operation)));
  if (change.operation == Operation::message) {
    const Message message = Message::of(change);
    event.add("topic", Tree::of_text(message.topic));
    event.add("format", Tree::of_text(message.format_name()));
    event.add("payload", payload_of(message));
  } else {
    std::vector<std::string> key;
    for (const size_t column : change.table().key) key.push_back(change.table().columns[column].name);
    event.add("table", Tree::of_text(table.to_string()));
    event.add("key", Tree::of_texts(key));
    if (!change.before.empty()) event.add("before", tree_of(change.table(), change.before));
    if (!change.after.empty()) event.add("after", tree_of(change.table(), change.after));
  }
  add_transaction(event, transaction, origin);
  return event;
}

OwnedRow value_in(const Tree& tree, LogicalType type) {
  Form form = Form::text;
  std::string text = tree.text;
  const Tree* hex = tree.children.size() == 1 && type != LogicalType::json ? tree.find("hex") : nullptr;
  if (tree.kind == Kind::null) {
    form = Form::null;
  } else if (hex != nullptr) {
    if (!append_unhexed(text, hex->text)) throw nonsense("hex is not whole pairs of hexadecimal digits");
    form = type == LogicalType::bytes || type == LogicalType::dynamic ? Form::bytes : Form::text;
  } else if (!tree.is_scalar()) {
    text = tree.to_json();
  } else if (tree.kind == Kind::boolean && (type == LogicalType::boolean || type == LogicalType::dynamic)) {
    form = type == LogicalType::boolean ? Form::text : Form::integer;
    text =
        type == LogicalType::boolean ? text.substr(0, 1) : std::to_string(static_cast<int>(text == "true"));
  } else if (type == LogicalType::bytes || tree.kind == Kind::bytes) {
    form = Form::bytes;
  } else if (type == LogicalType::integer || (type == LogicalType::dynamic && tree.kind == Kind::integer)) {
    const auto number = parse_integer<int64_t>(text);
    if (!number) throw nonsense("it is not a 64-bit integer");
    form = Form::integer;
    text = std::to_string(*number);
  } else if (type == LogicalType::real || (type == LogicalType::dynamic && tree.kind != Kind::text)) {
    if (!real_in(text)) throw nonsense("it is not a number");
    form = Form::real;
  }
  OwnedRow value;
  value.add({form, text});
  return value;
}

Draft::Draft(const Tree& tree) : tree_(tree) {
  const std::string_view name = tree.text_of("operation");
  const std::array operations = {Operation::insert, Operation::update, Operation::erase, Operation::truncate};
  const auto* found =
      std::ranges::find(operations, name, [](Operation operation) { return name_of(operation); });
  if (found == operations.end()) {
    throw nonsense("a change needs an operation: insert, update, delete or truncate");
  }
  operation_ = *found;
  const bool needs_after = operation_ == Operation::insert || operation_ == Operation::update;
  if ((needs_after && image("after") == nullptr) ||
      (operation_ == Operation::erase && image("before") == nullptr)) {
    throw nonsense(fmt::format("the {} has no values under \"{}\"", name, needs_after ? "after" : "before"));
  }
}

// The image "before" or "after". Null if it is missing or empty, or if the operation does not use it.
const Tree* Draft::image(std::string_view name) const {
  const Tree* found = tree_.find(name);
  const bool is_used = operation_ == Operation::update ||
                       operation_ == (name == "after" ? Operation::insert : Operation::erase);
  return is_used && found != nullptr && found->kind == Kind::map && !found->children.empty() ? found
                                                                                             : nullptr;
}

bool Draft::is_for(const TableName& table) const {
  const std::string_view name = this->table();
  return name == table.to_string() || (table.schema == "main" && name == "public." + table.name) ||
         ((table.schema == "main" || table.schema == "public") && name == table.name);
}

std::vector<std::string> Draft::columns() const {
  std::vector<std::string> names;
  for (const Tree* values : {image("before"), image("after")}) {
    for (const Tree& value : values == nullptr ? std::span<const Tree>() : values->children) {
      names.push_back(value.name);
    }
  }
  return names;
}

bool Draft::fits(const TableSchema& table) const {
  const auto is_column = [&](const Tree& value) { return table.find_column(value.name).has_value(); };
  return std::ranges::all_of(std::array{image("before"), image("after")}, [&](const Tree* values) {
    return values == nullptr ||
           (std::ranges::all_of(values->children, is_column) &&
            (operation_ != Operation::insert || values->children.size() == table.columns.size()));
  });
}

OwnedRow Draft::row_for(const Tree* image, const TableSchema& table, const Change* original) const {
  if (image == nullptr) return {};
  OwnedRow row(std::vector<Value>(table.columns.size()));
  for (const Tree& value : image->children) {
    try {
      const auto found = table.find_column(value.name);
      const size_t column = found ? *found : table.columns_named({value.name}, "the change").front();
      const LogicalType type = table.columns[column].type;
      const Value kept = original == nullptr ? Value() : unchanged_value(value, *original);
      row.set(column, kept.is_sent() ? kept : value_in(value, type)[0]);
    } catch (const Error& error) {
      throw Error(ErrorKind::rejected,
                  table.find_column(value.name)
                      ? fmt::format("\"{}\" cannot take its value: {}", value.name, error.what())
                      : error.what(),
                  error.fix());
    }
  }
  return row;
}

Change Draft::change_for(const SharedSchema& schema, const Change* original) {
  before_ = row_for(image("before"), *schema, original);
  after_ = row_for(image("after"), *schema, original);
  if (operation_ == Operation::update && before_.empty() && schema->key.empty()) {
    throw nonsense(fmt::format("{} has no key, so an update needs the old row under \"before\"",
                               schema->name.to_string()));
  }
  for (const size_t column : operation_ == Operation::update || operation_ == Operation::erase
                                 ? schema->key
                                 : std::vector<size_t>()) {
    if (operation_ == Operation::update && !before_.empty()) {
      if (!before_[column].is_sent()) before_.set(column, after_[column]);
      if (!after_[column].is_sent()) after_.set(column, before_[column]);
    }
    if (!(before_.empty() ? after_ : before_)[column].is_sent()) {
      throw nonsense(fmt::format("the {} lacks \"{}\", which is in the key", name_of(operation_),
                                 schema->columns[column].name));
    }
  }
  return {operation_, &schema, before_.view(), after_.view()};
}

}  // namespace tandem
