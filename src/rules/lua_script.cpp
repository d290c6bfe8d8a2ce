// A script can catch any Lua error with pcall, but must not survive a stop, its time limit or a failed SQL
// statement. So those are kept in `fatal_`, outside Lua: a hook then fails every instruction until the script
// has unwound, and protect() rethrows the original error.

#include "rules/lua_script.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <lua.hpp>
#include <utility>

#include "base/log.h"
#include "rules/lua_values.h"

namespace tandem {
namespace {

constexpr int instructions_between_looks = 1000;
// A statement counts towards the time limit only up to this. A slow database is not the script's fault, but
// an endless loop of statements must still end.
constexpr Duration most_charged_for_statement = 10ms;
constexpr const char* function_key = "tandem.handle";

// Locks the sandbox down. __gc is refused because finalisers would run with no time limit.
constexpr const char* prelude = R"lua(
  local set, rawget, error, type = setmetatable, rawget, error, type
  function setmetatable(object, methods)
    if type(methods) == "table" and rawget(methods, "__gc") ~= nil then error("__gc is not allowed", 2) end
    return set(object, methods)
  end
  local rep = string.rep
  function string.rep(text, count, separator)
    return rep(text, text == "" and (separator or "") == "" and 0 or count, separator)
  end
  print = tandem.log
  dofile, loadfile, load, collectgarbage, warn, xpcall, string.dump = nil
)lua";

}  // namespace

struct LuaScript::Callbacks {
  static LuaScript& script_of(lua_State* lua) {
    void* script = nullptr;
    lua_getallocf(lua, &script);
    return *static_cast<LuaScript*>(script);
  }

  static void* allocate(void* owner, void* block, size_t old_size, size_t size) {
    LuaScript& script = *static_cast<LuaScript*>(owner);
    const uint64_t others = script.memory_bytes_ - (block == nullptr ? 0 : old_size);
    if (size == 0) {
      std::free(block);
      script.memory_bytes_ = others;
      return nullptr;
    }
    void* moved = size <= script.memory_limit_bytes_ - others ? std::realloc(block, size) : nullptr;
    if (moved != nullptr) script.memory_bytes_ = others + size;
    return moved;
  }

  static void look(lua_State* lua, lua_Debug* /*where*/) {
    LuaScript& script = script_of(lua);
    if (!script.fatal_ && script.stop_.stop_requested()) script.fatal_ = std::make_exception_ptr(Stopped());
    if (!script.fatal_ && script.clock_.elapsed() > script.deadline_) {
      script.fatal_ = std::make_exception_ptr(
          Error(ErrorKind::rejected, fmt::format("{} ran for longer than its time_limit of {}", script.name_,
                                                 format_duration(script.time_limit_))));
    }
    if (!script.fatal_) return;
    // From now on every instruction fails, so that nothing can catch it for long.
    lua_sethook(lua, look, LUA_MASKCOUNT, 1);
    luaL_error(lua, "stopped");
  }

  static int run_sql(lua_State* lua) {
    LuaScript& script = script_of(lua);
    size_t size = 0;
    const char* statement = luaL_checklstring(lua, 1, &size);
    if (script.run_sql_ == nullptr) {
      return luaL_error(lua, "tandem.sql works only inside the handler's function");
    }
    std::vector<Tree> parameters;
    for (int at = 2; at <= lua_gettop(lua); ++at) {
      parameters.push_back(read_tree(lua, at, script.memory_limit_bytes_));
    }
    luaL_where(lua, 1);
    std::pair<Tree, uint64_t> result;
    const Duration start = script.clock_.elapsed();
    try {
      if (!script.fatal_) result = (*script.run_sql_)({statement, size}, parameters);
    } catch (const Error& error) {
      script.fatal_ = std::make_exception_ptr(Error(
          error.kind(), std::string(lua_tostring(lua, -1)) + error.what(), error.fix(), error.detail()));
    } catch (const std::exception&) {
      script.fatal_ = std::current_exception();
    }
    script.deadline_ += std::max<Duration>(script.clock_.elapsed() - start - most_charged_for_statement, 0ms);
    look(lua, nullptr);
    push_tree(lua, result.first);
    lua_pushinteger(lua, static_cast<lua_Integer>(result.second));
    return 2;
  }

  static int write_log(lua_State* lua) {
    std::string line = script_of(lua).name_ + ":";
    for (int at = 1, count = lua_gettop(lua); at <= count; ++at, lua_pop(lua, 1)) {
      line += fmt::format(" {}", luaL_tolstring(lua, at, nullptr));
    }
    log::write(log::Level::info, line);
    return 0;
  }

  static int to_json(lua_State* lua) {
    luaL_checkany(lua, 1);
    push_tree(lua, Tree::of_text(read_tree(lua, 1, script_of(lua).memory_limit_bytes_).to_json()));
    return 1;
  }

  static int from_json(lua_State* lua) {
    size_t size = 0;
    const char* json = luaL_checklstring(lua, 1, &size);
    std::string problem;
    try {
      push_tree(lua, Tree::parse_json({json, size}));
    } catch (const Error& error) {
      problem = error.what();
    }
    return problem.empty() ? 1 : luaL_error(lua, "%s", problem.c_str());
  }

  static void open_libraries(lua_State* lua) {
    constexpr std::array<luaL_Reg, 5> libraries = {{{LUA_GNAME, luaopen_base},
                                                    {LUA_STRLIBNAME, luaopen_string},
                                                    {LUA_TABLIBNAME, luaopen_table},
                                                    {LUA_MATHLIBNAME, luaopen_math},
                                                    {LUA_UTF8LIBNAME, luaopen_utf8}}};
    for (const luaL_Reg& library : libraries) luaL_requiref(lua, library.name, library.func, 1);
    constexpr std::array<luaL_Reg, 5> own = {
        {{"sql", run_sql}, {"log", write_log}, {"to_json", to_json}, {"from_json", from_json}, {}}};
    lua_newtable(lua);
    luaL_setfuncs(lua, own.data(), 0);
    push_null(lua);
    lua_setfield(lua, -2, "null");
    lua_setglobal(lua, "tandem");
    if (luaL_loadstring(lua, prelude) != LUA_OK) lua_error(lua);
    lua_call(lua, 0, 0);
  }

  static int run(lua_State* lua) {
    (*static_cast<const std::function<void()>*>(lua_touserdata(lua, 1)))();
    return 0;
  }
};

LuaScript::LuaScript(const HandlerRule& handler, std::string_view source, Clock& clock, std::stop_token stop)
    : name_(handler.lua_path.substr(handler.lua_path.rfind('/') + 1)),
      time_limit_(handler.time_limit),
      memory_limit_bytes_(handler.memory_limit_bytes),
      clock_(clock),
      stop_(std::move(stop)),
      state_(lua_newstate(Callbacks::allocate, this), lua_close) {
  TANDEM_ASSERT(state_ != nullptr);
  lua_State* lua = state_.get();
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  if (source.starts_with('#')) source.remove_prefix(std::min(source.find('\n'), source.size()));
  try {
    protect([&] {
      Callbacks::open_libraries(lua);
      if (luaL_loadbufferx(lua, source.data(), source.size(), ("@" + name_).c_str(), "t") != LUA_OK) {
        lua_error(lua);
      }
      lua_call(lua, 0, 1);
      if (!lua_isfunction(lua, -1) && lua_getglobal(lua, "handle") != LUA_TFUNCTION) {
        luaL_error(lua, "%s:1: it defines no function handle(change)", name_.c_str());
      }
      lua_setfield(lua, LUA_REGISTRYINDEX, function_key);
    });
  } catch (const Error& error) {
    throw usage_error(error.what(), "correct the script");
  }
}

void LuaScript::protect(const std::function<void()>& work) {
  lua_State* lua = state_.get();
  deadline_ = clock_.elapsed() + time_limit_;
  lua_sethook(lua, Callbacks::look, LUA_MASKCOUNT, instructions_between_looks);
  lua_settop(lua, 0);
  lua_pushcfunction(lua, Callbacks::run);
  lua_pushlightuserdata(lua, const_cast<std::function<void()>*>(&work));
  const int status = lua_pcall(lua, 1, 0, 0);
  run_sql_ = nullptr;
  if (fatal_) std::rethrow_exception(std::exchange(fatal_, nullptr));
  if (status == LUA_OK) return;
  if (status == LUA_ERRMEM) {
    throw Error(ErrorKind::rejected, fmt::format("{} needs more than its memory_limit of {}", name_,
                                                 format_size(memory_limit_bytes_)));
  }
  const std::string why =
      lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "it raised an error that is no text";
  throw Error(ErrorKind::rejected, why.starts_with(name_) ? why : fmt::format("{}: {}", name_, why));
}

LuaScript::Answer LuaScript::call(const Tree& event, const RunSql& run_sql) {
  lua_State* lua = state_.get();
  run_sql_ = &run_sql;
  Answer answer;
  protect([&] {
    push_tree(lua, event);
    lua_getfield(lua, LUA_REGISTRYINDEX, function_key);
    lua_pushvalue(lua, -2);
    lua_call(lua, 1, 1);
    if (!lua_isnil(lua, -1)) answer.result = read_tree(lua, -1, memory_limit_bytes_);
    answer.event = read_tree(lua, -2, memory_limit_bytes_);
  });
  return answer;
}

}  // namespace tandem
