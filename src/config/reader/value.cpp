#include "value.hpp"

#include <algorithm>

#include "environment.hpp"
#include "throttlegate/config/units.hpp"
#include "throttlegate/http/grammar.hpp"

namespace throttlegate::config {
namespace {

/// Why a list or mapping stands where text belongs, with the quotes that make it text.
std::optional<std::string> find_missing_quotes(const Node& node) {
  if (node.entries.size() != 1) return std::nullopt;
  const auto [key, value] = node.entries.front();
  if (value->kind == Node::Kind::empty && node.is_flow) {
    return concat("YAML reads the braces as a mapping; write it in quotes: ", quote(concat("{", key->text, "}")));
  }
  if (key->text == "throttle" && value->kind == Node::Kind::scalar) {
    return concat("the space after the colon makes this a mapping; write ", quote("throttle:" + value->text));
  }
  return std::nullopt;
}

}  // namespace

std::string Value::name() const { return path_.empty() ? "the config" : quote(path_.substr(path_.rfind('.') + 1)); }

std::string Value::shown() const { return is(Node::Kind::scalar) ? quote(node_->text) : "this"; }

std::vector<Value> Value::list() const {
  if (node_ == nullptr || is(Node::Kind::empty)) return {};
  if (!is(Node::Kind::list)) return {*this};
  std::vector<Value> items;
  items.reserve(node_->items.size());
  for (const Node* item : node_->items) items.emplace_back(item, *report_, path_);
  return items;
}

std::vector<Value> Value::filled_list(std::string_view example) const {
  std::vector<Value> items = list();
  if (node_ != nullptr && items.empty()) error(concat(name(), " is empty; write a value such as ", example));
  return items;
}

std::optional<std::string> Value::text() const {
  if (node_ == nullptr) return std::nullopt;
  if (is(Node::Kind::scalar)) {
    auto expanded = expand_variables(node_->text);
    if (expanded) return std::move(expanded->text);
    error(expanded.error().message);
  } else if (is(Node::Kind::empty)) {
    error(concat(name(), " has no value; write one (in quotes if it starts with #), or remove the line"));
  } else {
    error(find_missing_quotes(*node_).value_or(concat(name(), " has ", is(Node::Kind::list) ? "a list" : "a mapping",
                                                      " where one value belongs; write that value alone, in quotes")));
  }
  return std::nullopt;
}

bool Value::says(std::string_view word) const {
  if (!is(Node::Kind::scalar)) return false;
  const auto expanded = expand_variables(node_->text);
  return expanded && base::iequals(base::trim(expanded->text), word);
}

void Value::reject(const base::Error& problem, std::string_view expected) const {
  const auto expanded = expand_variables(node_->text);
  if (!expanded || !expanded->from_environment) return error(problem.message);
  error(concat("the value of ", shown(), " is not valid here; make it ", expected));
}

std::optional<std::size_t> Value::find_word(const std::vector<std::string_view>& words) const {
  const auto written = text();
  if (!written) return std::nullopt;
  const std::string word = base::lowered(base::trim(*written));
  const auto found = std::find(words.begin(), words.end(), word);
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  error(concat(name(), " cannot be ", shown(), "; write ", alternatives(words)));
  return std::nullopt;
}

std::optional<bool> Value::boolean() const {
  if (says("yes") || says("on") || says("1")) return true;
  if (says("no") || says("off") || says("0")) return false;
  return choice<bool>({{"true", true}, {"false", false}});
}

std::optional<std::uint64_t> Value::whole_number(std::uint64_t least, std::uint64_t most) const {
  auto digits = text();
  if (!digits) return std::nullopt;
  std::erase(*digits, '_');
  const auto value = base::parse_number<std::uint64_t>(base::trim(*digits));
  if (value && *value >= least && *value <= most) return value;
  error(concat(name(), " cannot be ", shown(), "; write a whole number from ", least, " to ", most));
  return std::nullopt;
}

std::optional<base::Duration> Value::duration(base::Duration least) const {
  const auto value = parse(parse_duration, "a duration such as 10s");
  if (!value || *value >= least) return value;
  error(concat(name(), " cannot be ", shown(), "; write ", describe_duration(least), " or more"));
  return std::nullopt;
}

std::optional<std::uint64_t> Value::size(std::uint64_t least, std::uint64_t most) const {
  const auto value = parse(parse_size, "a size such as 32KiB");
  if (!value || (*value >= least && *value <= most)) return value;
  error(concat(name(), " cannot be ", shown(), "; write a size from ", describe_size(least), " to ",
               describe_size(most)));
  return std::nullopt;
}

std::optional<std::string> Value::header_name() const {
  auto header = text();
  if (!header || http::is_token(*header)) return header;
  error(concat(shown(), " is not a header name; write the name alone, with no colon or space"));
  return std::nullopt;
}

std::optional<std::filesystem::path> Value::path() const {
  const auto written = text();
  if (!written) return std::nullopt;
  if (!written->empty()) return report_->folder() / *written;
  error(concat(name(), " is empty; write a file's path, or remove the line"));
  return std::nullopt;
}

std::optional<TextFile> Value::file() const {
  const auto location = path();
  if (!location) return std::nullopt;
  auto content = report_->read(*location);
  if (content) return *std::move(content);
  error(concat(shown(), ": ", content.error().message, " (a relative path starts at the config's folder)"));
  return std::nullopt;
}

}  // namespace throttlegate::config
