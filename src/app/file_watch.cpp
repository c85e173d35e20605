#include "file_watch.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

namespace throttlegate::app {

FileWatch::Stamp FileWatch::stamp_of(const std::filesystem::path& path) noexcept {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void FileWatch::watch(const std::vector<std::filesystem::path>& paths) {
  std::vector<File> files;
  for (const std::filesystem::path& path : paths) {
    const auto known = std::find_if(files_.begin(), files_.end(), [&](const File& file) { return file.path == path; });
    files.push_back({path, known != files_.end() ? known->stamp : stamp_of(path)});
  }
  files_ = std::move(files);
}

bool FileWatch::poll() {
  bool changed = false;
  for (File& file : files_) {
    const Stamp stamp = stamp_of(file.path);
    changed |= std::exchange(file.stamp, stamp) != stamp;
  }
  return std::exchange(is_settling_, changed) && !changed;
}

}  // namespace throttlegate::app
