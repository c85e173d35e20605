#include "app/file_watch.hpp"

#include "folder.hpp"

namespace throttlegate::app {
namespace {

class FileWatchTest : public FolderTest {
 protected:
  void expect_one_report() {
    EXPECT_FALSE(files.poll());
    EXPECT_TRUE(files.poll());
    EXPECT_FALSE(files.poll());
  }

  FileWatch files;
};

TEST_F(FileWatchTest, ASaveInSeveralStepsIsReportedOnceAfterTheLast) {
  write("config", "old");
  files.watch({root / "config"});
  EXPECT_FALSE(files.poll());
  write("config", "");
  EXPECT_FALSE(files.poll());
  write("config", "newer");
  expect_one_report();
}

TEST_F(FileWatchTest, SeesAFileComeAndGo) {
  files.watch({root / "config"});
  write("config", "");
  expect_one_report();
  std::filesystem::remove(root / "config");
  expect_one_report();
}

TEST_F(FileWatchTest, FollowsASwappedSymlink) {
  write("first/config", "same");
  write("second/config", "same");
  std::filesystem::create_symlink("first", root / "data");
  files.watch({root / "data/config"});
  std::filesystem::create_symlink("second", root / "next");
  std::filesystem::rename(root / "next", root / "data");
  expect_one_report();
}

TEST_F(FileWatchTest, AChangeDuringAReloadIsNotLost) {
  files.watch({root / "config"});
  write("config", "");
  files.watch({root / "certificate", root / "config"});
  expect_one_report();
}

}  // namespace
}  // namespace throttlegate::app
