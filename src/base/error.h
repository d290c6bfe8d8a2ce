// base/ has the tools that every layer uses, and knows nothing of replication: errors, files and the clock
// behind interfaces, bytes, text, threads and logging. Start here: an error's kind decides what follows it.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <variant>

namespace tandem {

// The kind alone decides what happens next: retry, bisect, stop the stage, or an exit status.
enum class ErrorKind {
  transient,       // may pass by itself: a lost connection, a lock time-out
  rejected,        // the target would not take these rows
  needs_operator,  // stays until somebody acts
  usage,           // a wrong command line or config
  bug,
};

// Finer than the kind, for the cases that an apply handles specially.
enum class ErrorDetail {
  none,
  duplicate,   // a unique index or an exclusion constraint objected
  missing,     // something that a statement names is not there
  syntax,      // the server does not know what a statement says
  contention,  // a deadlock or a lock time-out: the connection is fine, and so may be the next try
};

class Error : public std::runtime_error {
 public:
  // `cause` says what is wrong and `fix` what to do about it. Neither may hold a secret.
  Error(ErrorKind kind, const std::string& cause, std::string fix = {},
        ErrorDetail detail = ErrorDetail::none)
      : std::runtime_error(cause), kind_(kind), detail_(detail), fix_(std::move(fix)) {}

  ErrorKind kind() const { return kind_; }
  ErrorDetail detail() const { return detail_; }
  // Trying the same again would end the same way, and it is no fault of Tandem's.
  bool is_lasting() const { return kind_ != ErrorKind::transient && kind_ != ErrorKind::bug; }
  // The statement was refused or timed out on a lock, and the connection is still good.
  bool is_recoverable() const { return is_lasting() || detail_ == ErrorDetail::contention; }
  const std::string& fix() const { return fix_; }
  std::string cause_and_fix() const;

 private:
  ErrorKind kind_;
  ErrorDetail detail_;
  std::string fix_;
};

// A server refused a connection. A running stage keeps trying, since the password or the database may come
// back. At start-up it is reported at once, since it is probably a mistake.
class Refusal : public Error {
 public:
  Refusal(const std::string& cause, std::string fix) : Error(ErrorKind::transient, cause, std::move(fix)) {}
};

// For a setting that may be missing from the config: its error is thrown only when a command needs it.
template <typename Item>
const Item& value_or_throw(const std::variant<Item, Error>& either) {
  if (const auto* error = std::get_if<Error>(&either)) throw *error;
  return std::get<Item>(either);
}

Error transient_error(const std::string& cause, std::string fix = {});
Error operator_error(const std::string& cause, std::string fix = {});
Error usage_error(const std::string& cause, std::string fix = {});

// Unwinds a thread that was asked to stop. It is not a failure.
struct Stopped : std::exception {
  const char* what() const noexcept override { return "stopped"; }
};

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Stopped();
}

[[noreturn]] void fail_invariant(const char* condition, const char* file, int line);

}  // namespace tandem

// Checked in every build: going on past a broken invariant could alter data.
#define TANDEM_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::tandem::fail_invariant(#condition, __FILE__, __LINE__))
