#include "line_reader.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::replay {
namespace {

gzFile open_log(const std::string& path) {
  const int descriptor = path == standard_input ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + log_name(path));
  gzFile file = gzdopen(descriptor, "rb");
  if (file == nullptr) {
    ::close(descriptor);
    throw std::bad_alloc();
  }
  gzbuffer(file, 32U << 10);
  return file;
}

/// Servers escape a carriage return, so a bare one ends a line. One at the very end waits for the next byte.
void end_lines_at_bare_returns(std::span<char> bytes) noexcept {
  const std::string_view text(bytes.data(), bytes.size());
  for (std::size_t at = text.find('\r'); at != npos && at + 1 < text.size(); at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') bytes[at] = '\n';
  }
}

}  // namespace

std::string log_name(const std::string& path) {
  return path == standard_input ? "standard input" : base::printable(path);
}

LineReader::LineReader(const std::string& path)
    : name_(log_name(path)), file_(open_log(path), gzclose), buffer_(max_line_bytes) {}

std::optional<LineReader::Line> LineReader::next() {
  for (;;) {
    if (const std::size_t end = unread_.find('\n'); end != npos) {
      const std::string_view text = unread_.substr(0, end);
      unread_.remove_prefix(end + 1);
      if (!std::exchange(is_in_long_line_, false)) return Line{text};
      continue;
    }
    if (is_in_long_line_) unread_ = {};
    if (unread_.size() == buffer_.size()) {
      is_in_long_line_ = true;
      return Line{unread_, true};
    }
    if (refill()) continue;
    if (unread_.empty()) return std::nullopt;
    return Line{std::exchange(unread_, {})};
  }
}

bool LineReader::refill() {
  if (at_end_) return false;
  const std::size_t kept = unread_.size();
  if (unread_.data() != buffer_.data()) std::copy(unread_.begin(), unread_.end(), buffer_.begin());
  const int count = gzread(file_.get(), buffer_.data() + kept, static_cast<unsigned>(buffer_.size() - kept));
  const int system_error = errno;
  int fault = Z_OK;
  gzerror(file_.get(), &fault);
  if (fault == Z_ERRNO) throw std::system_error(system_error, std::generic_category(), "cannot read " + name_);
  if (count < 0) throw std::runtime_error("cannot read " + name_ + ": its gzip data is damaged");

  was_cut_ = was_cut_ || fault == Z_BUF_ERROR;
  at_end_ = count == 0;
  unread_ = {buffer_.data(), kept + static_cast<std::size_t>(count)};
  end_lines_at_bare_returns({buffer_.data(), unread_.size()});
  return !at_end_;
}

std::uint64_t LineReader::bytes_read() const noexcept {
  return static_cast<std::uint64_t>(std::max<z_off_t>(gzoffset(file_.get()), 0));
}

}  // namespace throttlegate::tools::replay
