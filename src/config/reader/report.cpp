#include "report.hpp"

#include <algorithm>

#include "throttlegate/config/text_file.hpp"
#include "wording.hpp"

namespace throttlegate::config {

base::Result<TextFile> Report::read(const std::filesystem::path& file) {
  const auto index = static_cast<std::size_t>(std::find(files_.begin(), files_.end(), file) - files_.begin());
  if (index == files_.size()) files_.push_back(file);
  auto text = read_text_file(file);
  if (!text) return text.error();
  return TextFile{index, *std::move(text)};
}

void Report::error(Position position, std::string_view message) { add(errors_, position, "", message); }

void Report::warn(Position position, std::string_view message) { add(warnings_, position, "warning: ", message); }

void Report::flag_error(std::string_view flag, std::string_view message) {
  errors_.emplace(0, 0, 0, base::printable(concat(flag, ": ", message)));
}

void Report::add(Messages& messages, Position position, std::string_view label, std::string_view message) {
  if (messages.size() > max_messages) return;
  const auto [file, line, column] = position;
  messages.emplace(file, line, column,
                   base::printable(concat(files_.at(file).native(), ":", line, ":", column, ": ", label, message)));
}

std::vector<std::string> Report::lines(const Messages& messages, std::string_view kind) const {
  std::vector<std::string> out;
  out.reserve(messages.size());
  for (const auto& message : messages) out.push_back(std::get<std::string>(message));
  if (out.size() > max_messages) {
    out.resize(max_messages);
    out.push_back(base::printable(
        concat(files_.front().native(), ": only ", max_messages, " ", kind, " are shown; fix these to see the rest")));
  }
  return out;
}

}  // namespace throttlegate::config
