#include "cli/cli.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <span>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/serving.h"
#include "config/web_config.h"
#include "model/settings/database_url.h"

namespace tandem::cli {
namespace {

// The arguments in reverse order, as CLI11 takes them. The value of --web is optional, so the next word is
// joined to it only if it looks like a listen address.
std::vector<std::string> reversed_words(int count, const char* const* words) {
  std::vector<std::string> joined;
  for (const std::string word : std::span(words, count).subspan(1)) {
    if (!joined.empty() && joined.back() == "--web" && !word.starts_with("sqlite:") &&
        parse_listen_address(word)) {
      joined.back() += "=" + word;
    } else {
      joined.push_back(word);
    }
  }
  return {joined.rbegin(), joined.rend()};
}

class CommandLine {
 public:
  CommandLine() { add_commands(app_, arguments_, chosen_); }

  Exit run(int argument_count, const char* const* words) {
    try {
      app_.parse(reversed_words(argument_count, words));
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return Exit::done;
    } catch (const CLI::ParseError& error) {
      throw explain(error);
    }
    refuse_misplaced_urls({words + 1, words + argument_count});
    configure_log({}, arguments_);
    if (chosen_ != nullptr) return chosen_(arguments_);
    fmt::print(stderr, "{}", app_.help());
    return Exit::bad_usage;
  }

 private:
  // A URL in any other argument could be echoed in an error message, together with its password.
  void refuse_misplaced_urls(const std::vector<std::string>& words) const {
    for (const std::string& word : words) {
      const bool is_in_place =
          word == arguments_.source || word == arguments_.target || word == "--source=" + arguments_.source ||
          word == "--target=" + arguments_.target ||
          (arguments_.command && word.ends_with(*arguments_.command)) ||
          (!arguments_.compare.where.empty() && word.ends_with(arguments_.compare.where));
      if (!is_in_place && word.find("://") != std::string::npos) {
        throw usage_error(fmt::format("\"{}\" was not expected", hide_passwords(word)),
                          "only SOURCE and TARGET are URLs");
      }
    }
  }

  Error explain(const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    const std::vector<std::string> unknown = app_.remaining(true);
    std::vector<std::string> known;
    for (const CLI::App* command : app_.get_subcommands([](CLI::App*) { return true; })) {
      known.push_back(command->get_name());
    }
    for (const CLI::Option* option : chosen.empty() ? app_.get_options() : chosen.front()->get_options()) {
      known.push_back(option->get_name());
    }
    std::string fix =
        fmt::format("see `tandem {}--help`", chosen.empty() ? "" : chosen.front()->get_name() + " ");
    if (const auto likely = unknown.empty() ? std::nullopt : closest_match(unknown.front(), known)) {
      fix = fmt::format("did you mean \"{}\"?", *likely);
    }
    return usage_error(unknown.empty()
                           ? hide_passwords(error.what())
                           : fmt::format("\"{}\" was not expected", hide_passwords(unknown.front())),
                       fix);
  }

  CLI::App app_;
  Arguments arguments_;
  Command chosen_ = nullptr;
};

void print_error(std::string_view message) {
  if (log::is_json()) return log::write(log::Level::error, message);
  log::show_progress("");
  fmt::print(stderr, "error: {}\n", message);
}

}  // namespace

int run(int argument_count, const char* const* arguments) {
  Exit exit = Exit::could_not;
  try {
    exit = CommandLine().run(argument_count, arguments);
  } catch (const Stopped&) {
    exit = Exit::unhealthy;
  } catch (const Error& error) {
    print_error(error.cause_and_fix());
    if (error.kind() == ErrorKind::usage) exit = Exit::bad_usage;
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  if (std::fflush(stdout) != 0) exit = Exit::could_not;
  return static_cast<int>(exit);
}

}  // namespace tandem::cli
