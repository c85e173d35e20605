#include "secret.hpp"

#include "throttlegate/base/text.hpp"

namespace throttlegate::config {

std::optional<Secret> read_secret(const Mapping& section, std::string_view key) {
  const std::string file_key = concat(key, "_file");
  const Value source = section[file_key] ? section[file_key] : section[key];
  if (section[key] && section[file_key]) {
    source.error(concat("there are both ", key, " and ", file_key, "; keep one"));
    return std::nullopt;
  }
  std::optional<std::string> text = section[key].text();
  if (auto file = section[file_key].file()) text = std::move(file->text);
  if (!text) return std::nullopt;

  constexpr std::string_view white_space = " \t\r\n";
  text->erase(text->find_last_not_of(white_space) + 1).erase(0, text->find_first_not_of(white_space));
  if (text->empty()) {
    source.error(concat("the ", key, " is empty; give it a value, or remove the key"));
    return std::nullopt;
  }
  return Secret{*std::move(text), source};
}

}  // namespace throttlegate::config
