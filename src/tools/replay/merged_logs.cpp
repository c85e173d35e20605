#include "merged_logs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace throttlegate::tools::replay {

void MergedLogs::Source::open() {
  file = std::make_unique<LogFile>(path);
  advance();
}

void MergedLogs::Source::advance() {
  head = std::move(file->current());
  if (head) file->advance();
}

base::Time MergedLogs::Source::due() const {
  const auto& following = file->current();
  return std::min(head ? head->time : base::Time::max(), following ? following->time : base::Time::max());
}

MergedLogs::MergedLogs(const std::vector<std::string>& paths) {
  std::set<std::pair<dev_t, ino_t>> seen;
  bool sizes_are_known = true;
  for (const std::string& path : paths) {
    struct stat status {};
    const bool is_stdin = path == standard_input;
    const bool exists = (is_stdin ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status)) == 0;
    if (exists && !seen.emplace(status.st_dev, status.st_ino).second) {
      notes_.push_back(fmt::format("{} was given twice, and read once.", log_name(path)));
      continue;
    }
    sizes_are_known = sizes_are_known && S_ISREG(status.st_mode);
    total_bytes_ += static_cast<std::uint64_t>(status.st_size);

    Source source{.path = path};
    source.open();
    if (!source.head) {
      notes_.push_back(fmt::format("{} is empty.", log_name(path)));
      finish(source);
      continue;
    }
    source.start = source.due();
    if (!is_stdin && S_ISREG(status.st_mode)) source.file.reset();
    sources_.push_back(std::move(source));
  }
  if (!sizes_are_known) total_bytes_ = 0;

  // Within the second of a rotation, the older file goes first, whatever the order of the arguments.
  std::sort(sources_.begin(), sources_.end(),
            [](const Source& a, const Source& b) { return std::tie(a.start, a.path) < std::tie(b.start, b.path); });
  for (std::size_t i = 0; i < sources_.size(); ++i) turns_.emplace(sources_[i].start, i);
}

std::optional<LoggedRequest> MergedLogs::next() {
  std::optional<LoggedRequest> request;
  while (!request && !turns_.empty()) {
    const std::size_t index = turns_.top().second;
    turns_.pop();
    Source& source = sources_[index];
    if (!source.file) source.open();
    request = std::move(source.head);
    source.advance();
    if (source.head) {
      turns_.emplace(source.due(), index);
    } else {
      finish(source);
    }
  }
  return request;
}

void MergedLogs::finish(Source& source) {
  const LogFile::Flaws& flaws = source.file->flaws();
  if (skipped_ == 0 && flaws.skipped != 0) {
    notes_.push_back(fmt::format("The first skipped line is line {} of {}: {}", flaws.first_skipped_line,
                                 log_name(source.path), flaws.first_skipped_text));
  }
  if (flaws.was_cut) {
    notes_.push_back(fmt::format("{} is cut short; it was read as far as it goes.", log_name(source.path)));
  }
  skipped_ += flaws.skipped;
  finished_bytes_ += source.file->bytes_read();
  source.file.reset();
}

std::uint64_t MergedLogs::bytes_read() const noexcept {
  std::uint64_t bytes = finished_bytes_;
  for (const Source& source : sources_) bytes += source.file ? source.file->bytes_read() : 0;
  return bytes;
}

}  // namespace throttlegate::tools::replay
