#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"

namespace tandem {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw operator_error("cannot create a pipe: " + std::generic_category().message(errno));
    }
    reading.reset(ends[0]);
    writing.reset(ends[1]);
  }

  void drain_into(std::string& text) {
    std::array<char, 65536> buffer{};
    const ssize_t got = read(reading.get(), buffer.data(), buffer.size());
    if (got > 0) text.append(buffer.data(), got);
    if (got == 0 || (got < 0 && errno != EINTR)) reading.reset();
  }

  Descriptor reading;
  Descriptor writing;
};

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_for(const Program& program) {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string setting = *entry;
    if (!program.environment.contains(setting.substr(0, setting.find('=')))) settings.push_back(setting);
  }
  for (const auto& [name, value] : program.environment) settings.push_back(fmt::format("{}={}", name, value));
  return settings;
}

// Returns 0 or an errno.
int spawn(const Program& program, const Descriptor& input, const Pipe& output, const Pipe& errors,
          pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input.get() >= 0) posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, program.show_output ? STDERR_FILENO : output.writing.get(),
                                   STDOUT_FILENO);
  if (!program.show_output) posix_spawn_file_actions_adddup2(&actions, errors.writing.get(), STDERR_FILENO);

  // The child must not inherit the signals that this process blocks or ignores.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = program.arguments;
  std::vector<std::string> environment = environment_for(program);
  const int code = posix_spawnp(&child, arguments.front().c_str(), &actions, &attributes,
                                pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

}  // namespace

ProgramResult run_program(const Program& program, const std::stop_token& stop) {
  Pipe output;
  Pipe errors;
  // A file, so that a program that does not read cannot block us.
  Descriptor input;
  if (!program.input.empty()) {
    input.reset(memfd_create("input", MFD_CLOEXEC));
    if (pwrite(input.get(), program.input.data(), program.input.size(), 0) != std::ssize(program.input)) {
      return {.exit_status = 127, .errors = std::generic_category().message(errno)};
    }
  }
  pid_t child = 0;
  if (const int code = spawn(program, input, output, errors, child); code != 0) {
    return {.exit_status = 127, .errors = std::generic_category().message(code)};
  }
  output.writing.reset();
  errors.writing.reset();

  ProgramResult result;
  int status = 0;
  // A program that is told to end gets two seconds, and its own children are not waited for.
  constexpr int most_polls_after_stop = 100;
  int polls_after_stop = 0;
  const auto is_open = [&] {
    return !stop.stop_requested() && (output.reading.get() >= 0 || errors.reading.get() >= 0);
  };
  while (is_open() || waitpid(child, &status, WNOHANG) == 0) {
    std::array<pollfd, 2> ends = {{{output.reading.get(), POLLIN, 0}, {errors.reading.get(), POLLIN, 0}}};
    poll(ends.data(), ends.size(), is_open() || stop.stop_requested() ? 20 : 1);
    if (ends[0].revents != 0) output.drain_into(result.output);
    if (ends[1].revents != 0) errors.drain_into(result.errors);
    if (!stop.stop_requested()) continue;
    if (polls_after_stop == 0) kill(child, SIGTERM);
    if (++polls_after_stop == most_polls_after_stop) kill(child, SIGKILL);
  }

  throw_if_stopped(stop);
  result.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

bool wait_until_output_is_read(const std::stop_token& stop) {
  struct stat output {};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode)) return true;
  for (pollfd pipe{STDOUT_FILENO, 0, 0};; poll(&pipe, 1, 2)) {
    int unread = 0;
    if (ioctl(STDOUT_FILENO, FIONREAD, &unread) != 0 || unread == 0) return true;
    if (pipe.revents != 0) return false;
    throw_if_stopped(stop);
  }
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  return value;
}

}  // namespace tandem
