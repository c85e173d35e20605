#include "scratch_file.hpp"

#include <cstdlib>
#include <fstream>

#include "targets.hpp"

namespace throttlegate::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() { require(::mkdtemp(path.data()) != nullptr, "a scratch folder can be made"); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "throttlegate-fuzz-XXXXXX";
};

}  // namespace

std::filesystem::path write_scratch_file(std::string_view bytes) {
  static const ScratchFolder folder;
  std::filesystem::path path = folder.path + "/input";
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(path);
  std::ofstream file(path, std::ios::binary);
  require((file << bytes << std::flush).good(), "the scratch file can be written");
  return path;
}

}  // namespace throttlegate::fuzz
