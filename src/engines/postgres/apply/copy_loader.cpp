#include "engines/postgres/apply/copy_loader.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "base/units.h"
#include "connector/target.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/client/values.h"

namespace tandem::postgres {
namespace {

// Uses binary COPY until a row has a value with no binary form, and text COPY from there on.
class CopyLoader : public RowLoader {
 public:
  CopyLoader(Pipeline& pipeline, const TargetTable& table)
      : pipeline_(pipeline),
        connection_(pipeline.sync()),
        table_(table),
        is_binary_(!table.columns.empty() &&
                   std::ranges::count(table.columns, BinaryType::none, &TargetTable::Column::binary) == 0) {
    start();
  }

  void add(Row row) override {
    if (is_binary_ && !append_binary_row(row)) {
      finish();
      is_binary_ = false;
      start();
    }
    if (!is_binary_) append_copy_line(unsent_, row, send_);
    end_row();
  }

  // The binary forms of these built-in types are the same in every version.
  bool takes_native() const override {
    const auto is_same = [](const TargetTable::Column& target, const Column& source) {
      return target.full_type == source.native_type && target.type.find('.') == std::string::npos;
    };
    return is_binary_ && std::ranges::equal(table_.columns, table_.source.columns, is_same);
  }

  void add_native(std::string_view row) override {
    for (; row.size() > large_value_bytes; row.remove_prefix(large_value_bytes)) {
      connection_.send(std::exchange(unsent_, {}).append(row.substr(0, large_value_bytes)));
    }
    unsent_ += row;
    end_row();
  }

  void finish() override {
    if (is_binary_) put_fixed<int16_t>(unsent_, -1);
    connection_.send(unsent_);
    unsent_.clear();
    pipeline_.end_copy([rows = std::exchange(rows_, 0), name = table_.name](const Result& result) {
      if (result.rows_affected() != rows) throw row_count_error(name);
    });
  }

 private:
  void end_row() {
    ++rows_;
    if (unsent_.size() < 128 * kibibyte) return;
    connection_.send(unsent_);
    unsent_.clear();
  }

  // Binary rows carry no types, so a retyped column would misread them. This query divides by zero if a type
  // has changed, and its lock on the table prevents a later change.
  std::string type_check() const {
    const auto is_unchanged = [](const TargetTable::Column& column) {
      return fmt::format("pg_typeof(t.{})::oid = '{}'", column.name, column.type_oid);
    };
    return fmt::format("SELECT 1 / ({})::int FROM (SELECT) one LEFT JOIN ONLY {} t ON false; ",
                       join(table_.columns, " AND ", is_unchanged), identifier(table_.name));
  }

  void start() {
    pipeline_.sync();
    try {
      connection_.execute(fmt::format("{}COPY {} ({}) FROM STDIN{}", is_binary_ ? type_check() : "",
                                      identifier(table_.name), column_list(table_.source),
                                      is_binary_ ? " (FORMAT binary)" : ""));
    } catch (const ServerError& error) {
      constexpr std::string_view division_by_zero = "22012";
      if (error.sqlstate() != division_by_zero) throw;
      throw transient_error(
          fmt::format("a column of {} has been given another type on the target", table_.name.to_string()));
    }
    // No flags and no extension follow.
    if (is_binary_) unsent_.assign(copy_signature).append(8, '\0');
  }

  bool append_binary_row(Row row) {
    const size_t row_start = unsent_.size();
    put_fixed(unsent_, static_cast<int16_t>(row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      TANDEM_ASSERT(row[column].is_sent());
      if (!append_binary(unsent_, table_.columns[column].binary, row[column])) {
        unsent_.resize(row_start);
        return false;
      }
    }
    return true;
  }

  Pipeline& pipeline_;
  Connection& connection_;
  const TargetTable& table_;
  bool is_binary_;
  std::string unsent_;
  uint64_t rows_ = 0;
  std::function<void(std::string_view)> send_ = [this](std::string_view part) { connection_.send(part); };
};

}  // namespace

std::unique_ptr<RowLoader> make_copy_loader(Pipeline& pipeline, const TargetTable& table) {
  return std::make_unique<CopyLoader>(pipeline, table);
}

}  // namespace tandem::postgres
