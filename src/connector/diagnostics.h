#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace tandem {

struct Diagnostic {
  enum class Kind {
    bad_config,    // `run` refuses to start
    problem,       // likewise, but the fix is in a database
    unreachable,   // a database could not be examined
    harm,          // `run` goes on, but the target will not serve the application
    left_out,      // something that is not replicated
    notice,        // something else that is worth knowing
    installation,  // something that `run` will add to a database
    rule,          // one that is in force
  };

  Kind kind = Kind::problem;
  std::string what;
  std::string fix;

  bool blocks() const { return kind < Kind::harm; }
};

// What `tandem check` found for one stage.
class Diagnostics {
 public:
  void problem(std::string what, std::string fix) {
    add(Diagnostic::Kind::problem, std::move(what), std::move(fix));
  }
  void harm(std::string what, std::string fix) {
    add(Diagnostic::Kind::harm, std::move(what), std::move(fix));
  }
  void left_out(std::string what, std::string fix = {}) {
    add(Diagnostic::Kind::left_out, std::move(what), std::move(fix));
  }
  void notice(std::string what, std::string fix = {}) {
    add(Diagnostic::Kind::notice, std::move(what), std::move(fix));
  }
  void will_install(std::string what) { add(Diagnostic::Kind::installation, std::move(what), {}); }
  void rule(std::string what) { add(Diagnostic::Kind::rule, std::move(what), {}); }
  void record(const Error& error);

  const std::vector<Diagnostic>& all() const { return diagnostics_; }

 private:
  void add(Diagnostic::Kind kind, std::string what, std::string fix);

  std::vector<Diagnostic> diagnostics_;
};

// Runs `work` and records its error, so that one failure does not hide later problems. False if it failed.
template <typename Work>
bool attempt(Diagnostics& diagnostics, Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    diagnostics.record(error);
    return false;
  }
}

}  // namespace tandem
