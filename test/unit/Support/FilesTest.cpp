#include "fusion/Support/Files.h"

#include "Testing.h"

#include <sys/resource.h>

#include <csignal>

using namespace fusion;
using testing::HasSubstr;
namespace fs = std::filesystem;

namespace {
using FilesTest = FolderTest;

TEST_F(FilesTest, ReplacesAFileAndKeepsItsPermissions) {
  std::string path = getPath("a b:c");
  ASSERT_TRUE(writeFileAtomically(path, "a long first version"));
  fs::permissions(path, fs::perms::owner_all);
  ASSERT_TRUE(writeFileAtomically(path, "second"));
  EXPECT_EQ(readFile(path), "second");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST_F(FilesTest, WritesThroughALinkEvenIfItDangles) {
  fs::create_symlink("target", getPath("link"));
  ASSERT_TRUE(writeFileAtomically(getPath("link"), "text"));
  EXPECT_TRUE(fs::is_symlink(getPath("link")));
  EXPECT_EQ(readFile(getPath("target")), "text");
}

TEST_F(FilesTest, AppendsToStandardOutput) {
  testing::internal::CaptureStdout();
  bool wrote = writeFileAtomically("/dev/stdout", "one ") &&
               writeFileAtomically("/dev/stdout", "two");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "one two");
  EXPECT_TRUE(wrote);
}

TEST_F(FilesTest, WritesDevicesInPlace) {
  EXPECT_TRUE(writeFileAtomically("/dev/null", "text"));
  EXPECT_TRUE(fs::is_character_file("/dev/null"));
  EXPECT_THAT(getMessage(writeFileAtomically("/dev/full", "text")),
              HasSubstr("No space left"));
}

TEST_F(FilesTest, KeepsTheOldFileIfWritingFails) {
  std::string path = getPath("file");
  ASSERT_TRUE(writeFileAtomically(path, "old"));
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  rlimit tight{/*rlim_cur=*/4, original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  Status status = writeFileAtomically(path, "too long to fit");
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &original), 0);

  EXPECT_THAT(getMessage(status), HasSubstr("File too large"));
  EXPECT_EQ(readFile(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(FilesTest, ForeseesWhatCannotBeWritten) {
  EXPECT_TRUE(checkWritable(getPath("new")));
  EXPECT_THAT(getMessage(checkWritable(folder)), HasSubstr("Is a directory"));
  EXPECT_THAT(getMessage(checkWritable(getPath("missing/file"))),
              HasSubstr("missing/file': No such file"));
}
} // namespace
