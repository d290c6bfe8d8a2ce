// An update or delete checks the before-image in its WHERE clause, so a row count reveals a conflict without
// a separate read. A set of rows is one statement joined to arrays, one for each column, so it is planned
// once. In a table without a key, rows are matched by all their values and addressed by ctid, so that each
// change touches only one of several duplicates.
#include "engines/postgres/apply/statements.h"

#include <algorithm>
#include <array>

#include "engines/postgres/client/sql.h"
#include "engines/postgres/client/values.h"

namespace tandem::postgres {
namespace {

using Image = const Value* RowChange::*;

// Whether `=` holds only for values with the same text. If so, it replaces the far slower comparison of
// texts.
bool has_exact_equality(const TargetTable::Column& column) {
  using enum BinaryType;
  constexpr std::array exact = {boolean, bytes, int2, int4, int8, date, time, timestamp, timestamp_with_zone,
                                uuid};
  return std::ranges::count(exact, column.binary) > 0 || column.base_type == "text" ||
         column.base_type == "character varying";
}

// Builds one statement over the table `t`. For one row its values are parameters. For a set they are
// the columns of `v`, unnested from one array parameter each.
class Builder {
 public:
  Builder(const TargetTable& table, std::span<const RowChange> rows, bool as_set, bool writes = true)
      : table_(table), rows_(rows), as_set_(as_set), code_(writes && table.code ? &*table.code : nullptr) {
    statement_.prepared = !as_set;
  }

  Statement insert() {
    std::vector<std::string> values;
    for (size_t column = 0; column < table_.columns.size(); ++column) values.push_back(new_value(column));
    return finish(fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {}{}", written(),
                              column_list(table_.source), join(values, ", "), joined(" FROM ")));
  }

  Statement select_by(const std::vector<TargetTable::IndexColumn>& lookup, const std::string& list) {
    const std::string condition = join(lookup_terms(lookup), " AND ");
    return finish(fmt::format("SELECT {} FROM {} t{} WHERE {}", list, scanned(), joined(", "), condition));
  }

  Statement select_by_key() { return select_by(table_.lookup, ""); }

  Statement select_numbers_found() {
    const std::string condition = match();
    unnested_.push_back(fmt::format("pg_catalog.generate_series(0, {}) AS number", rows_.size() - 1));
    return finish(fmt::format("SELECT v.number FROM {} t{} WHERE {}", scanned(), joined(", "), condition));
  }

  Statement select_repeated_keys() {
    const std::string condition = join(lookup_terms(table_.lookup), " AND ");
    const auto name = [&](size_t column) { return "t." + table_.columns[column].name; };
    return finish(fmt::format("SELECT FROM {} t{} WHERE {} GROUP BY {} HAVING count(*) > 1", scanned(),
                              joined(", "), condition, join(table_.layout.key, ", ", name)));
  }

  Statement erase() {
    const std::string condition = match();
    return finish(fmt::format("DELETE FROM {} t{} WHERE {}", scanned(), joined(" USING "), condition));
  }

  Statement update() {
    std::vector<std::string> assignments;
    std::string same_identities;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (!may_change(column)) continue;
      const TargetTable::Column& target = table_.columns[column];
      if (target.always_identity) {
        same_identities += fmt::format(" AND t.{} = {}", target.name, new_value(column));
      } else {
        assignments.push_back(fmt::format("{} = {}", target.name, new_value(column)));
      }
    }
    const auto settable = std::ranges::find(table_.columns, false, &TargetTable::Column::always_identity);
    if (assignments.empty() && rows_.front().must_be_logged && settable != table_.columns.end()) {
      assignments.push_back(fmt::format("{0} = t.{0}", settable->name));
    }
    const std::string condition = match() + same_identities;
    if (assignments.empty()) {
      // Nothing changes, but like a written row it must be safe from deletion: new child rows may rely on it.
      return finish(
          fmt::format("SELECT FROM {} t{} WHERE {} FOR KEY SHARE OF t", scanned(), joined(", "), condition));
    }
    return finish(fmt::format("UPDATE {} t SET {}{} WHERE {}", scanned(), join(assignments, ", "),
                              joined(" FROM "), condition));
  }

  Statement rewrite() {
    std::vector<std::string> names = table_.other_columns;
    std::vector<std::string> values = table_.other_columns;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      names.push_back(table_.columns[column].name);
      values.push_back(rows_.front().after[column].is_sent() ? new_value(column) : names.back());
    }
    const std::string condition = match();
    return finish(fmt::format(
        "WITH old AS (DELETE FROM {} t{} WHERE {} RETURNING t.*) "
        "INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM old",
        scanned(), joined(" USING "), condition, written(), join(names, ", "), join(values, ", ")));
  }

 private:
  Statement finish(std::string text) {
    statement_.text = std::move(text);
    return code_ == nullptr ? std::move(statement_) : as_owner(*code_, std::move(statement_), owners_values_);
  }

  bool is_through_view() const { return code_ != nullptr && code_->needs_view; }
  std::string scanned() const { return is_through_view() ? owners_view : table_.scanned; }
  std::string written() const { return is_through_view() ? owners_view : identifier(table_.name); }

  // SQL for a parameter that is sent as `type`. The owner's function passes each on as text.
  std::string sent_as(const std::string& placeholder, const std::string& type) {
    if (code_ == nullptr) return placeholder + "::" + type;
    owners_values_.push_back(fmt::format("{}::{}::text", placeholder, type));
    return fmt::format("($1[{}])::{}", owners_values_.size(), type);
  }

  bool has_key() const { return !table_.layout.key.empty(); }
  bool in_key(size_t column) const { return std::ranges::count(table_.layout.key, column) > 0; }

  bool may_change(size_t column) const {
    return std::ranges::any_of(rows_, [&](const RowChange& row) {
      return row.after[column].is_sent() && row.after[column] != row.before[column];
    });
  }

  template <typename Pick>
  std::string array_input(BinaryType type, Pick pick) {
    ArrayParameter array(rows_.size(), type);
    // In key order the rows lie all over memory, so prefetch each value, and later its content, into the CPU
    // cache.
    constexpr size_t lead = 8;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (row + 2 * lead < rows_.size()) {
        __builtin_prefetch(&pick(rows_[row + 2 * lead]));
        __builtin_prefetch(pick(rows_[row + lead]).content().data());
      }
      if (!array.add(pick(rows_[row]))) return array_input(BinaryType::text, pick);
    }
    const std::string placeholder = statement_.add_binary(array.take());
    unnested_.push_back(fmt::format("pg_catalog.unnest({}) AS p{}",
                                    sent_as(placeholder, fmt::format("{}[]", name_of(type))),
                                    unnested_.size()));
    return fmt::format("v.p{}", unnested_.size() - 1);
  }

  std::string input(Image image, size_t column, const std::string& type) {
    if (as_set_) {
      const TargetTable::Column& target = table_.columns[column];
      const bool has_cast = target.plain_string_type != "text";
      const std::string element =
          array_input(has_cast || target.binary == BinaryType::none ? BinaryType::text : target.binary,
                      [&](const RowChange& row) -> const Value& { return (row.*image)[column]; });
      return fmt::format("{}{}::{}", element, has_cast ? "::" + target.plain_string_type : "", type);
    }
    const Value& value = (rows_.front().*image)[column];
    TANDEM_ASSERT(value.is_sent());
    if (value.is_large()) {
      const std::string sent =
          value.form() == Value::Form::bytes ? "bytea" : table_.columns[column].plain_string_type;
      return fmt::format("{}::{}", sent_as(statement_.add_borrowed(value.content()), sent), type);
    }
    std::optional<std::string> text;
    if (!value.is_null()) append_input(text.emplace(), value);
    // libpq would end the parameter there.
    if (text && text->find('\0') != std::string::npos) {
      throw Error(ErrorKind::rejected,
                  fmt::format("column {} cannot hold a zero byte", table_.columns[column].name));
    }
    const std::string placeholder = statement_.add_text(std::move(text));
    return (code_ == nullptr ? placeholder : sent_as(placeholder, table_.columns[column].plain_string_type)) +
           "::" + type;
  }

  std::string new_value(size_t column) {
    const TargetTable::Column& target = table_.columns[column];
    // A cast to a domain would cut a value short where an assignment refuses it.
    std::string value = input(&RowChange::after, column, target.base_type);
    if (std::ranges::all_of(rows_, [&](const RowChange& row) { return row.after[column].is_sent(); })) {
      return value;
    }
    const Value no = Value::null();
    const Value yes(Value::Form::text, "");
    const std::string kept = array_input(BinaryType::text, [&](const RowChange& row) -> const Value& {
      return row.after[column].is_sent() ? no : yes;
    });
    return fmt::format("CASE WHEN {} IS NULL THEN {} ELSE t.{} END", kept, value, target.name);
  }

  std::vector<std::string> lookup_terms(const std::vector<TargetTable::IndexColumn>& lookup) {
    std::vector<std::string> terms;
    for (const auto& [column, equals] : lookup) {
      if (!has_key() && rows_.front().before[column].is_null()) continue;
      const TargetTable::Column& target = table_.columns[column];
      const std::string cast = target.base_type == target.type ? "" : "::" + target.base_type;
      terms.push_back(fmt::format("t.{}{} {} {}", target.name, cast, equals,
                                  input(&RowChange::before, column, target.base_type)));
    }
    return terms;
  }

  // SQL for the stored and the expected values as text. Text compares exactly where `=` is lax (1.0 and
  // 1.00), missing (json) or unknown (NULL). Empty if there is nothing to compare. If `terms` is given,
  // columns with an exact `=` are compared there instead.
  std::pair<std::string, std::string> images(std::vector<std::string>* terms) {
    std::vector<std::string> found;
    std::vector<std::string> expected;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (in_key(column) || !rows_.front().before[column].is_sent()) continue;
      const TargetTable::Column& target = table_.columns[column];
      std::string value = input(&RowChange::before, column, target.full_base_type);
      // Under the owner's search path, `=` might resolve to a user's operator.
      if (terms != nullptr && has_exact_equality(target) && code_ == nullptr) {
        terms->push_back(fmt::format("t.{}::{} IS NOT DISTINCT FROM {}{}", target.name, target.base_type,
                                     value, target.binary == BinaryType::text ? " COLLATE \"C\"" : ""));
        continue;
      }
      found.push_back("t." + target.name);
      expected.push_back(std::move(value));
    }
    if (found.empty()) return {};
    const auto as_text = [](const auto& values) {
      return fmt::format("ROW({})::text COLLATE \"C\"", join(values, ", "));
    };
    return {as_text(found), as_text(expected)};
  }

  // The condition that finds the rows. Call it last, since it may build the list of all input arrays.
  std::string match() {
    std::vector<std::string> terms =
        has_key() || !as_set_ ? lookup_terms(table_.lookup) : std::vector<std::string>();
    const auto [found, expected] = images(has_key() || !as_set_ ? &terms : nullptr);
    if (!found.empty()) terms.push_back(fmt::format("{} = {}", found, expected));
    if (has_key()) return join(terms, " AND ");

    if (as_set_) {
      // One pass over the table, pairing the nth duplicate that is wanted with the nth that is there.
      places_ = fmt::format(R"((
        WITH wanted AS (SELECT *, row_number() OVER (PARTITION BY image) AS nth
                        FROM (SELECT v.*, {} AS image FROM {}) v)
        SELECT * FROM wanted JOIN (
          SELECT *, row_number() OVER (PARTITION BY image) AS nth
          FROM (SELECT t.tableoid AS part, t.ctid AS place, {} AS image FROM {} t) t
          WHERE image IN (SELECT image FROM wanted)) present USING (image, nth)) v)",
                            expected, unnesting(), found, scanned());
    } else {
      places_ = fmt::format("(SELECT t.tableoid AS part, t.ctid AS place FROM {} t WHERE {} LIMIT 1) v",
                            scanned(), join(terms, " AND "));
    }
    return "t.ctid = v.place AND t.tableoid = v.part";
  }

  std::string unnesting() const { return fmt::format("(SELECT {}) v", join(unnested_, ", ")); }

  std::string joined(std::string_view keyword) const {
    if (!places_.empty()) return fmt::format("{}{}", keyword, places_);
    return as_set_ ? fmt::format("{}{}", keyword, unnesting()) : "";
  }

  const TargetTable& table_;
  std::span<const RowChange> rows_;
  bool as_set_;
  const OwnerCode* code_;
  std::vector<std::string> owners_values_;
  Statement statement_;
  std::vector<std::string> unnested_;
  // For a table with no key: the subquery that says where the rows lie.
  std::string places_;
};

std::string value_or_digest(const TargetTable& table, size_t column) {
  const LogicalType type = table.source.columns[column].type;
  std::string value = "t." + table.columns[column].name;
  if (!can_be_large(type)) return value;
  // concat() gives what the log has, where a cast to text may not.
  const std::string bytes =
      type == LogicalType::bytes ? value : fmt::format("convert_to(concat({}), pg_client_encoding())", value);
  return fmt::format(
      "CASE WHEN length({1}) > {2} THEN 'd'::bytea || int8send(length({1})) || sha256({1}) || substr({1}, 1, "
      "{3}) "
      "WHEN num_nulls({0}) = 0 THEN 'v'::bytea || {1} END",
      value, bytes, large_value_bytes, digest_opening_bytes);
}

Statement build(Builder builder, SetOperation operation) {
  switch (operation) {
    case SetOperation::erase: return builder.erase();
    case SetOperation::expect_absent: return builder.select_by_key();
    case SetOperation::expect_unique: return builder.select_repeated_keys();
    case SetOperation::update: return builder.update();
    case SetOperation::insert: break;
  }
  return builder.insert();
}

}  // namespace

Statement statement_for_row(const TargetTable& table, SetOperation operation, const RowChange& row) {
  return build(Builder(table, {&row, 1}, false), operation);
}

Statement statement_for_set(const TargetTable& table, SetOperation operation,
                            std::span<const RowChange> rows) {
  return build(Builder(table, rows, true), operation);
}

Statement statement_to_match(const TargetTable& table, std::span<const RowChange> rows) {
  return Builder(table, rows, true, false).select_numbers_found();
}

Statement statement_to_rewrite(const TargetTable& table, const RowChange& row) {
  return Builder(table, {&row, 1}, false).rewrite();
}

Statement statement_to_find(const TargetTable& table, const std::vector<TargetTable::IndexColumn>& lookup,
                            const Value* image) {
  std::vector<std::string> fields;
  fields.reserve(table.columns.size());
  for (size_t column = 0; column < table.columns.size(); ++column) {
    fields.push_back(value_or_digest(table, column));
  }
  const RowChange row{.before = image};
  Statement select = Builder(table, {&row, 1}, false, false).select_by(lookup, join(fields, ", "));
  select.text += " LIMIT 2 FOR NO KEY UPDATE";
  return select;
}

}  // namespace tandem::postgres
