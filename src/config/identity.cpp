#include "sections.hpp"

namespace throttlegate::config {
namespace {

void read_token(const Value& value, policy::TokenRules& rules) {
  const Mapping token = value.mapping({"header", "scheme", "invalid_statuses"});
  rules.header = token["header"].header_name().value_or(rules.header);
  if (const auto scheme = token["scheme"].text()) {
    rules.scheme = base::trim(*scheme);
    if (!rules.scheme.empty() && !is_word(rules.scheme, "-_.")) {
      token["scheme"].error(R"(the scheme is not one word; write one such as Bearer, or "" for a bare token)");
    }
  }
  if (const Value statuses = token["invalid_statuses"]) {
    rules.invalid_statuses.clear();
    for (const Value& item : statuses.list()) {
      if (const auto status = item.number(300U, 599U)) rules.invalid_statuses.push_back(*status);
    }
  }
}

}  // namespace

void read_identity(const Value& value, Config& config) {
  const Mapping identity = value.mapping({"token"});
  read_token(identity["token"], config.rules.token);
}

}  // namespace throttlegate::config
