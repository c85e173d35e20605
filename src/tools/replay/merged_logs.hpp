#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "log_file.hpp"

namespace throttlegate::tools::replay {

/// Several logs as one, by time. A file is open only while its time has come, so there may be thousands.
class MergedLogs {
 public:
  /// Looks at the start of each log, so that a wrong one throws before any work is done.
  explicit MergedLogs(const std::vector<std::string>& paths);

  [[nodiscard]] std::optional<LoggedRequest> next();

  [[nodiscard]] std::uint64_t bytes_read() const noexcept;

  /// 0 if the size of any log is unknown.
  [[nodiscard]] std::uint64_t total_bytes() const noexcept { return total_bytes_; }

  // Of the logs that were read to their end.
  [[nodiscard]] std::uint64_t skipped() const noexcept { return skipped_; }
  [[nodiscard]] const std::vector<std::string>& notes() const noexcept { return notes_; }

 private:
  struct Source {
    std::string path;
    base::Time start;
    std::unique_ptr<LogFile> file;
    std::optional<LoggedRequest> head;  ///< The next request; the file stands at the one after it.

    void open();
    void advance();

    /// The earlier of the next two times, so that one line from the future does not hold back those behind it.
    [[nodiscard]] base::Time due() const;
  };
  using Turn = std::pair<base::Time, std::size_t>;

  void finish(Source& source);

  std::vector<Source> sources_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t finished_bytes_ = 0;
  std::uint64_t skipped_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace throttlegate::tools::replay
