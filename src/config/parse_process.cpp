#include "config/parse_process.h"

#include "base/text.h"

namespace tandem {

WebConfig read_web(const Section& section, const std::string& folder) {
  section.allow_only({"listen", "token", "cert", "key"});
  const auto address =
      parse_listen_address(section.text("listen").value_or(std::string(WebConfig::usual_address)));
  section.require(address.has_value(), "listen", "listen needs a host and a port",
                  R"(write "127.0.0.1:7810")");
  section.require(address->is_loopback() || section.has("token"), "listen",
                  "whoever reaches this address could read and change the databases' rows",
                  R"(add token = "${TANDEM_WEB_TOKEN}", or listen on 127.0.0.1)");
  WebConfig web{*address};
  try {
    const std::optional<std::string> token = section.text("token");
    section.require(!token || is_fit_token(*token), "token",
                    "the token is empty, or is not ASCII without spaces",
                    "make one with `openssl rand -hex 32`");
    web.token_or_error = token.value_or("");
  } catch (const UnsetVariable& error) {
    web.token_or_error = error;
  }
  if (section.has("cert") || section.has("key")) {
    web.certificate = absolute_path(section.required_text("cert", "certs/HOST.pem"), folder);
    web.key = absolute_path(section.required_text("key", "certs/HOST.key"), folder);
  }
  return web;
}

log::Settings read_log(const Section& section, const Config& config) {
  using log::Format;
  using log::Level;
  section.allow_only({"format", "level", "trace_sql"});
  log::Settings settings;
  settings.format = section.choice<Format>("format", {{"plain", Format::plain}, {"json", Format::json}})
                        .value_or(settings.format);
  settings.level = section
                       .choice<Level>("level", {{"debug", Level::debug},
                                                {"info", Level::info},
                                                {"warning", Level::warning},
                                                {"error", Level::error}})
                       .value_or(settings.level);
  settings.traced = section.texts("trace_sql");
  for (const std::string& stage : settings.traced) {
    try {
      config.require_stage(stage);
    } catch (const Error& error) {
      throw section.error("trace_sql", error.what(), error.fix());
    }
  }
  return settings;
}

}  // namespace tandem
