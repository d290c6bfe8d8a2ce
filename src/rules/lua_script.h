#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include "base/tree.h"
#include "model/settings/rule.h"

struct lua_State;

namespace tandem {

// A handler in Lua, with no way to reach files, processes or the network. For one thread.
class LuaScript {
 public:
  // Returns a list of rows, and how many rows the statement touched.
  using RunSql = std::function<std::pair<Tree, uint64_t>(const std::string& statement,
                                                         std::span<const Tree> parameters)>;

  // Runs `source`, which must define the function `handle` or return one. Throws a usage error with the line.
  // `clock` must outlive it.
  LuaScript(const HandlerRule& handler, std::string_view source, Clock& clock, std::stop_token stop);
  LuaScript(const LuaScript&) = delete;
  LuaScript& operator=(const LuaScript&) = delete;

  struct Answer {
    // The event, with whatever the function changed in it.
    Tree event;
    // Nothing if it returned nothing, or nil.
    std::optional<Tree> result;
  };
  // Throws a `rejected` error if the script fails, and whatever `run_sql` throws.
  Answer call(const Tree& event, const RunSql& run_sql);

 private:
  struct Callbacks;

  void protect(const std::function<void()>& work);

  std::string name_;
  Duration time_limit_;
  uint64_t memory_limit_bytes_;
  Clock& clock_;
  std::stop_token stop_;
  uint64_t memory_bytes_ = 0;
  Duration deadline_{0};
  const RunSql* run_sql_ = nullptr;
  // An error that the script must not recover from with pcall: a stop, the time limit, or failed SQL.
  std::exception_ptr fatal_;
  std::unique_ptr<lua_State, void (*)(lua_State*)> state_;
};

}  // namespace tandem
