#include <algorithm>

#include "typing_mistakes.hpp"
#include "value.hpp"

namespace throttlegate::config {
namespace {

/// In {limit: 1,000/min} or {middleware: throttle:60,1}, the end of a value has become a key.
bool is_end_of(const Node::Entry& entry, const Node::Entry& previous) {
  return entry.value->kind == Node::Kind::empty && entry.key->is_plain && base::is_digit(entry.key->text.front()) &&
         previous.value->is_plain;
}

}  // namespace

std::string Value::path_to(std::string_view key) const { return concat(path_, path_.empty() ? "" : ".", key); }

bool Value::expect_mapping(std::string_view example_key) const {
  if (node_ == nullptr || is(Node::Kind::empty) || is(Node::Kind::mapping)) return true;
  const std::string found = is(Node::Kind::list) ? "a list" : "a single value";
  const std::string message = concat("keys belong here, not ", found, "; write them as in {", example_key, ": ...}");
  error(find_missing_space(node_->text).value_or(message));
  return false;
}

Mapping Value::mapping(std::initializer_list<std::string_view> known) const {
  Mapping result(*this);
  result.is_wrong_ = !expect_mapping(*known.begin());
  if (is(Node::Kind::mapping)) result.check_keys({known.begin(), known.size()});
  return result;
}

std::vector<NamedValue> Value::named_values() const {
  std::vector<NamedValue> named;
  if (node_ == nullptr || !expect_mapping("NAME")) return named;
  named.reserve(node_->entries.size());
  for (const auto& [key, value] : node_->entries) {
    named.push_back({key->text, Value(key, *report_, path_), Value(value, *report_, path_to("*"))});
  }
  return named;
}

void Mapping::check_keys(std::span<const std::string_view> known) {
  const Node& node = value_.node();
  Report& report = value_.report();
  for (std::size_t i = 0; i < node.entries.size(); ++i) {
    const std::string& key = node.entries[i].key->text;
    const Position position = node.entries[i].key->position;
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    // As in Compose files, a top-level x- key is a place to keep anchors.
    if (value_.path_.empty() && key.starts_with("x-")) continue;

    if (node.is_flow && i > 0 && is_end_of(node.entries[i], node.entries[i - 1])) {
      const Node* start = cut_short_.emplace_back(node.entries[i - 1].value);
      report.error(start->position, concat("YAML ends this value at the comma; write it in quotes: ",
                                           quote(concat(start->text, ",", key))));
    } else if (const auto missing_space = find_missing_space(key)) {
      report.error(position, *missing_space);
      is_wrong_ = true;
    } else if (const auto meant = closest(key, known)) {
      report.error(position, concat("unknown key ", quote(key), "; did you mean ", quote(*meant), "?"));
      misspelt_.push_back(*meant);
    } else {
      report.error(position,
                   concat("unknown key ", quote(key), "; check its indentation, or write ", alternatives(known)));
    }
  }
}

Value Mapping::operator[](std::string_view key) const {
  const Node* found = nullptr;
  if (value_) {
    for (const Node::Entry& entry : value_.node().entries) {
      if (entry.key->text == key) found = entry.value;
    }
  }
  if (std::find(cut_short_.begin(), cut_short_.end(), found) != cut_short_.end()) found = nullptr;
  return {found, value_.report(), value_.path_to(key)};
}

Value Mapping::required(std::string_view key, std::string_view example) const {
  Value value = (*this)[key];
  if (!value && value_ && !is_garbled(key)) {
    value_.error(concat(quote(key), " is missing; add it, such as ", key, ": ", example));
  }
  return value;
}

bool Mapping::is_garbled(std::string_view key) const {
  return is_wrong_ || !cut_short_.empty() || std::find(misspelt_.begin(), misspelt_.end(), key) != misspelt_.end();
}

}  // namespace throttlegate::config
