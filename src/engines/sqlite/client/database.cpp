#include "engines/sqlite/client/database.h"

#include <sys/stat.h>

#include <charconv>
#include <cmath>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engines/sqlite/client/scratch_vfs.h"

namespace tandem::sqlite {
namespace {

template <typename Number>
std::string_view write_digits(std::array<char, 32>& digits, Number number) {
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

template <typename Number>
Number read_digits(std::string_view digits) {
  Number number{};
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), number);
  // SQLite would store NaN as NULL.
  if (problem != std::errc() || end != digits.end() || std::isnan(number)) {
    throw Error(ErrorKind::rejected, fmt::format("SQLite cannot hold the number {}", digits));
  }
  return number;
}

}  // namespace

std::string file_identity(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return {};
  return fmt::format("file:{}:{}", facts.st_dev, facts.st_ino);
}

Statement::Statement(Database& database, const std::string& text) : database_(&database) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.handle(), text.c_str(), -1, &prepared, nullptr) != SQLITE_OK) {
    database.fail();
  }
  statement_.reset(prepared);
}

Statement& Statement::bind(int parameter, const Value& value) {
  reset();
  sqlite3_stmt* statement = statement_.get();
  const std::string_view content = value.content();
  const char* data = content.empty() ? "" : content.data();  // a null pointer would bind NULL
  int code = SQLITE_OK;
  switch (value.form()) {
    case Value::Form::not_sent:
    case Value::Form::digest:
    case Value::Form::null: code = sqlite3_bind_null(statement, parameter); break;
    case Value::Form::integer:
      code = sqlite3_bind_int64(statement, parameter, read_digits<int64_t>(content));
      break;
    case Value::Form::real:
      code = sqlite3_bind_double(statement, parameter, read_digits<double>(content));
      break;
    case Value::Form::bytes:
      code = sqlite3_bind_blob64(statement, parameter, data, content.size(), SQLITE_STATIC);
      break;
    case Value::Form::text:
      code = sqlite3_bind_text64(statement, parameter, data, content.size(), SQLITE_STATIC, SQLITE_UTF8);
      break;
  }
  if (code != SQLITE_OK) database_->fail();
  return *this;
}

Statement& Statement::bind(int parameter, int64_t number) {
  reset();
  if (sqlite3_bind_int64(statement_.get(), parameter, number) != SQLITE_OK) database_->fail();
  return *this;
}

Statement& Statement::bind(int parameter, std::string_view text) {
  return bind(parameter, Value(Value::Form::text, text));
}

bool Statement::step() {
  if (log::traces_sql() && sqlite3_stmt_busy(statement_.get()) == 0)
    log::trace_sql(sqlite3_sql(statement_.get()));
  const int code = sqlite3_step(statement_.get());
  if (code == SQLITE_ROW) return true;
  reset();
  if (code != SQLITE_DONE) database_->fail();
  return false;
}

void Statement::run() {
  while (step()) {
  }
}

std::string_view Statement::bytes(int column) const {
  sqlite3_stmt* statement = statement_.get();
  const void* data = sqlite3_column_type(statement, column) == SQLITE_BLOB
                         ? sqlite3_column_blob(statement, column)
                         : sqlite3_column_text(statement, column);
  if (data == nullptr && sqlite3_errcode(database_->handle()) == SQLITE_NOMEM) throw std::bad_alloc();
  if (data == nullptr) return "";
  return {static_cast<const char*>(data), static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

std::vector<std::string> Statement::parameter_names() const {
  std::vector<std::string> names;
  for (int place = 1; place <= sqlite3_bind_parameter_count(statement_.get()); ++place) {
    const char* name = sqlite3_bind_parameter_name(statement_.get(), place);
    names.emplace_back(name == nullptr ? "" : name);
  }
  return names;
}

std::vector<std::string> Statement::column_names() const {
  std::vector<std::string> names;
  for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column) {
    names.emplace_back(sqlite3_column_name(statement_.get(), column));
  }
  return names;
}

Row Statement::row(int first_column, size_t count) {
  values_.resize(count);
  digits_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const int column = first_column + static_cast<int>(i);
    switch (sqlite3_column_type(statement_.get(), column)) {
      case SQLITE_INTEGER:
        values_[i] = {Value::Form::integer, write_digits(digits_[i], number(column))};
        break;
      case SQLITE_FLOAT:
        values_[i] = {Value::Form::real,
                      write_digits(digits_[i], sqlite3_column_double(statement_.get(), column))};
        break;
      case SQLITE_TEXT: values_[i] = {Value::Form::text, bytes(column)}; break;
      case SQLITE_BLOB: values_[i] = {Value::Form::bytes, bytes(column)}; break;
      default: values_[i] = Value::null();
    }
  }
  return values_;
}

Database::Database(std::string path, Mode mode, std::stop_token stop) : stop_(std::move(stop)) {
  open(std::move(path), mode);
}

void Database::open(std::string path, Mode mode) {
  const int flags =
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (mode == Mode::create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* opened = nullptr;
  if (sqlite3_open_v2(path.c_str(), &opened, flags, scratch_vfs()) != SQLITE_OK) {
    const std::string why = std::generic_category().message(sqlite3_system_errno(opened));
    sqlite3_close_v2(opened);
    throw operator_error(fmt::format("cannot open the SQLite database {}: {}", path, why),
                         "correct the path in the URL, or the permissions of the file and its folder");
  }
  sqlite3_close_v2(std::exchange(handle_, opened));
  path_ = std::move(path);
  sqlite3_busy_handler(
      handle_, [](void* self, int attempts) { return static_cast<Database*>(self)->on_busy(attempts); },
      this);
  constexpr int steps_between_stop_checks = 100000;
  sqlite3_progress_handler(
      handle_, steps_between_stop_checks,
      [](void* self) { return static_cast<Database*>(self)->stop_.stop_requested() ? 1 : 0; }, this);
}

// SQLite has no queue for locks. Asking often is what gets Tandem a turn beside a busy writer.
int Database::on_busy(int attempts) {
  const Duration now = system_clock().elapsed();
  if (attempts == 0) busy_since_ = now;
  if (stop_.stop_requested() || now - busy_since_ > lock_timeout_) return 0;
  std::this_thread::sleep_for(1ms);
  return 1;
}

void Database::commit_promptly() {
  const Duration usual = std::exchange(lock_timeout_, 200ms);
  log::trace_sql("COMMIT");
  const int code = sqlite3_exec(handle_, "COMMIT", nullptr, nullptr, nullptr);
  lock_timeout_ = usual;
  if (code != SQLITE_OK) fail();
}

void Database::begin_writing() {
  execute("BEGIN IMMEDIATE");
  version_at_begin_ = number("PRAGMA main.schema_version");
}

void Database::explain_own_changes() {
  const int64_t own = number("PRAGMA main.schema_version") - version_at_begin_;
  if (own > 0) {
    execute(text(fmt::format(
        R"(SELECT group_concat(printf('UPDATE "%w" SET value = value + {} WHERE name = ''''', name), ';') FROM main.sqlite_master
           WHERE type = 'table' AND name GLOB '_tandem_*_sequences')",
        own)));
  }
}

void Database::finish_despite_stop() {
  stop_ = {};
  lock_timeout_ = 2s;
}

void Database::execute(const std::string& statements) {
  log::trace_sql(statements);
  if (sqlite3_exec(handle_, statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

int64_t Database::number(const std::string& query) {
  Statement statement = prepare(query);
  return statement.step() ? statement.number() : 0;
}

std::string Database::text(const std::string& query) {
  Statement statement = prepare(query);
  return statement.step() ? statement.text() : "";
}

std::vector<std::string> Database::first_column(const std::string& query) {
  std::vector<std::string> texts;
  for (Statement statement = prepare(query); statement.step();) texts.push_back(statement.text());
  return texts;
}

bool Database::has_table(const std::string& name) {
  return prepare("SELECT 1 FROM main.sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE")
      .bind(1, name)
      .step();
}

void Database::require_same_file() {
  int moved = 0;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved != 0) throw transient_error(fmt::format("{} was removed or replaced", path_));
}

bool Database::is_write_locked() {
  const Duration time_limit = std::exchange(lock_timeout_, 1s);
  const int code = sqlite3_exec(handle_, "BEGIN IMMEDIATE; ROLLBACK", nullptr, nullptr, nullptr);
  lock_timeout_ = time_limit;
  return code == SQLITE_BUSY;
}

void Database::fail() const {
  const int code = sqlite3_errcode(handle_);
  if (code == SQLITE_BUSY || code == SQLITE_INTERRUPT) throw_if_stopped(stop_);
  const std::string cause = fmt::format("{}: {}", path_, sqlite3_errmsg(handle_));
  const int extended = sqlite3_extended_errcode(handle_);
  const bool is_duplicate = extended == SQLITE_CONSTRAINT_UNIQUE || extended == SQLITE_CONSTRAINT_PRIMARYKEY;
  switch (code) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_SCHEMA: throw transient_error(cause);
    case SQLITE_FULL: throw transient_error(cause, "free some space on that disk");
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
      throw Error(ErrorKind::rejected, cause, {}, is_duplicate ? ErrorDetail::duplicate : ErrorDetail::none);
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN: throw operator_error(cause, "let Tandem's user write the file and its folder");
    case SQLITE_NOTADB: throw operator_error(cause, "correct the path in the URL");
    default: throw operator_error(cause);
  }
}

}  // namespace tandem::sqlite
