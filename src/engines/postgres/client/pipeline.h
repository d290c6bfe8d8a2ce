#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

struct Statement {
  struct Parameter {
    std::optional<std::string> value;
    bool binary = false;
    // In place of `value`. Binary, and not copied.
    std::string_view borrowed;
  };

  std::string text;
  std::vector<Parameter> parameters;
  // Planned once and kept. Not for statements whose best plan depends on their parameters.
  bool prepared = true;

  // Each adds a parameter and returns its placeholder, such as "$2".
  std::string add_text(std::optional<std::string> value) { return add({std::move(value), false}); }
  std::string add_binary(std::string value) { return add({std::move(value), true}); }

  std::string add_borrowed(std::string_view value) { return add({std::nullopt, true, value}); }

 private:
  std::string add(Parameter parameter) {
    parameters.push_back(std::move(parameter));
    return "$" + std::to_string(parameters.size());
  }
};

// With text parameters.
Statement statement(std::string text, const std::vector<std::string>& parameters = {});

// Sends statements without waiting for their results, to save round trips. Results are checked later, in
// order, so a statement's error is thrown by a later call. Call sync() before using the connection
// directly.
class Pipeline {
 public:
  explicit Pipeline(Connection& connection) : connection_(connection) {}

  // `inspect` sees the result and may throw. It runs inside a later call, unless an earlier statement
  // has failed.
  void enqueue(const Statement& statement, std::function<void(const Result&)> inspect = {});

  // The result is there once sync() has returned.
  std::shared_ptr<const Result> ask(const Statement& query);
  // ask() followed by sync().
  std::shared_ptr<const Result> answer(const Statement& query);
  // While remembering, ask() caches its results, so the same query is sent only once. Calls may nest.
  void begin_caching() { ++cache_depth_; }
  void end_caching() noexcept;
  bool is_caching() const { return cache_depth_ > 0; }

  // Ends a COPY that was started on the settled connection. `inspect` runs inside the next call.
  void end_copy(std::function<void(const Result&)> inspect);

  // Defers `work` to the start of the next enqueue() or sync(). It replaces any work deferred earlier.
  void before_next_call(std::function<void()> work) { put_off_ = std::move(work); }

  Duration round_trip() const { return connection_.round_trip(); }

  // Waits for every answer, and throws the first failure. Returns the connection, free for other use.
  Connection& sync();

 private:
  struct Awaited {
    std::function<void(const Result&)> inspect;
    // For a PREPARE: the statement's text, to remove from `prepared_names_` if the PREPARE did not run.
    const std::string* prepares = nullptr;
    std::shared_ptr<Result> answer;
  };

  const std::string* name_for(const Statement& statement);

  Connection& connection_;
  std::vector<Awaited> awaited_;
  // Set while the outcome of a COPY is awaited, and nothing else is.
  std::function<void(const Result&)> inspect_copy_;
  std::function<void()> put_off_;
  size_t cache_depth_ = 0;
  std::unordered_map<std::string, std::shared_ptr<const Result>> remembered_;
  std::unordered_map<std::string, std::string> prepared_names_;
  uint64_t names_used_ = 0;
};

}  // namespace tandem::postgres
