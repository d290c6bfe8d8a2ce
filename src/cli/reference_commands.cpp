// The manual page and the shells' completions, written from the declarations that the parser uses.

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "cli/command_line.h"

namespace tandem::cli {
namespace {

struct Entry {
  // Like "errors list". Empty for the program itself.
  std::string path;
  const CLI::App* app;
};

class Reference {
 public:
  Reference() {
    add_commands(root_, arguments_, chosen_);
    add("", root_);
  }

  // Each command comes before its subcommands.
  const std::vector<Entry>& entries() const { return entries_; }
  const CLI::App& root() const { return root_; }

 private:
  void add(const std::string& path, const CLI::App& app) {
    entries_.push_back({path, &app});
    for (const CLI::App* command : app.get_subcommands({})) {
      add(std::string(trim(path + " " + command->get_name())), *command);
    }
  }

  Arguments arguments_;
  Command chosen_ = nullptr;
  CLI::App root_;
  std::vector<Entry> entries_;
};

std::vector<const CLI::Option*> shown_options(const CLI::App& app) {
  return app.get_options([&](const CLI::Option* option) {
    return !option->get_group().empty() && option != app.get_help_ptr();
  });
}

std::vector<std::string> names_of(const CLI::Option& option) {
  if (option.get_positional()) return {option.get_name(true)};
  std::vector<std::string> names;
  for (const std::string& name : option.get_snames()) names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  return names;
}

// CLI11 exposes an option's choices only in its type name, as "TEXT:{a,b}".
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t start = type.find('{');
  if (start == std::string::npos) return {};
  const auto choices = split(std::string_view(type).substr(start + 1, type.find('}') - start - 1), ',');
  return {choices.begin(), choices.end()};
}

bool takes_value(const CLI::Option& option) {
  return !option.get_positional() && option.get_items_expected_max() > 0;
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    constexpr std::string_view special = "\\-'`~";
    constexpr std::array replacements = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti"};
    const size_t found = special.find(letter);
    escaped += found == std::string_view::npos ? std::string(1, letter) : replacements.at(found);
  }
  return escaped;
}

void print_options(const CLI::App& app) {
  for (const CLI::Option* option : shown_options(app)) {
    const std::string type = option->get_type_name();
    std::string value = takes_value(*option) ? type.substr(0, type.find(':')) : "";
    if (!choices_of(*option).empty()) value = join(choices_of(*option), "|");
    fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(names_of(*option), ", ")), roff(value),
               roff(option->get_description()));
  }
}

void print_bash(const Reference& reference) {
  std::string words;
  std::string values;
  for (const auto& [path, app] : reference.entries()) {
    std::vector<std::string> offered = {"--help"};
    for (const CLI::App* command : app->get_subcommands({})) offered.push_back(command->get_name());
    for (const CLI::Option* option : shown_options(*app)) {
      std::ranges::copy(option->get_positional() ? choices_of(*option) : names_of(*option),
                        std::back_inserter(offered));
      if (!takes_value(*option)) continue;
      const auto pattern = [&path = path](const std::string& name) {
        return path.empty() ? fmt::format("*':{}'", name) : fmt::format("'{}:{}'", path, name);
      };
      values += fmt::format("  {}) offered='{}' ;;\n", join(names_of(*option), " | ", pattern),
                            join(choices_of(*option), " "));
    }
    if (!path.empty())
      offered.insert(offered.end(), {"--config", "--state-dir", "--log-format", "--verbose"});
    words += fmt::format("  '{}') offered='{}' ;;\n", path, join(offered, " "));
  }
  const std::string paths = join(std::span(reference.entries()).subspan(1), " | ",
                                 [](const Entry& entry) { return fmt::format("'{}'", entry.path); });
  fmt::print(R"(_tandem() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} command='' offered='' word longer
  for word in "${{COMP_WORDS[@]:1:$((COMP_CWORD - 1))}}"; do
    longer=${{command:+$command }}$word
    case $longer in {}) command=$longer ;; esac
  done
  case $command in
{}  esac
  [[ $current == -* ]] || offered=${{offered#--help}} offered=${{offered%% -*}}
  case $command:${{COMP_WORDS[COMP_CWORD-1]}} in
{}  esac
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$offered" -- "$current"))
}}
complete -o default -F _tandem tandem
)",
             paths, words, values);
}

void print_fish(const Reference& reference) {
  const auto quoted = [](const std::string& text) { return shell_word(text); };
  for (const auto& [path, app] : reference.entries()) {
    const auto seen = [](std::string_view name) {
      return fmt::format("__fish_seen_subcommand_from {}", name);
    };
    const std::string inside = path.empty() ? "" : join(split(path, ' '), "; and ", seen);
    const std::vector<const CLI::App*> commands = app->get_subcommands({});
    const std::string none_yet =
        "not " + seen(join(commands, " ", [](const CLI::App* one) { return one->get_name(); }));
    for (const CLI::App* command : commands) {
      fmt::print("complete -c tandem -f -n {} -a {} -d {}\n",
                 quoted(path.empty() ? none_yet : inside + "; and " + none_yet), command->get_name(),
                 quoted(command->get_description()));
    }
    for (const CLI::Option* option : shown_options(*app)) {
      std::string flags;
      for (const std::string& name : option->get_snames()) flags += " -s " + name;
      for (const std::string& name : option->get_lnames()) flags += " -l " + name;
      if (takes_value(*option)) flags += " -r";
      if (!choices_of(*option).empty()) flags += " -f -a " + quoted(join(choices_of(*option), " "));
      if (flags.empty()) continue;
      fmt::print("complete -c tandem{}{} -d {}\n", path.empty() ? "" : " -n " + quoted(inside), flags,
                 quoted(option->get_description()));
    }
  }
}

}  // namespace

Exit completion(const Arguments& arguments) {
  const Reference reference;
  if (arguments.shell == "fish") {
    print_fish(reference);
    return Exit::done;
  }
  if (arguments.shell == "zsh") fmt::print("autoload -U +X bashcompinit && bashcompinit\n");
  print_bash(reference);
  return Exit::done;
}

Exit manual(const Arguments& /*arguments*/) {
  const Reference reference;
  fmt::print(R"(.TH TANDEM 1 "" "tandem {}" "User Commands"
.nh
.ad l
.SH NAME
tandem \- logical database replication that proves itself right
.SH SYNOPSIS
.B tandem
[\fIOPTION\fR]... \fICOMMAND\fR [\fIARGUMENT\fR]...
.SH DESCRIPTION
{}
)",
             TANDEM_VERSION, roff(reference.root().get_description()));
  const std::string footer = reference.root().get_footer();
  for (const std::string_view line : split(footer, '\n')) fmt::print(".PP\n{}.\n", roff(line));
  fmt::print(".SH OPTIONS\n");
  print_options(reference.root());
  fmt::print(".SH COMMANDS\n");
  for (const auto& [path, app] : std::span(reference.entries()).subspan(1)) {
    if (!app->get_subcommands({}).empty()) continue;
    fmt::print(".SS \"tandem {}\"\n{}.\n", roff(path), roff(app->get_description()));
    print_options(*app);
    const std::string example = app->get_footer();
    fmt::print(".PP\n{}\n", roff(split(example, '\n').front()));
  }
  fmt::print(".SH SEE ALSO\nThe manual is in /usr/share/doc/tandem, starting from README.md.\n");
  return Exit::done;
}

}  // namespace tandem::cli
