// Helpers for tests of code that returns a Result or uses files.

#ifndef FUSION_TEST_UNIT_SUPPORT_TESTING_H
#define FUSION_TEST_UNIT_SUPPORT_TESTING_H

#include "fusion/Support/Tensor.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace fusion {

/// The message of a failed `Status` or `Result`; empty for a success.
template <typename Outcome>
std::string getMessage(const Outcome &outcome) {
  return outcome ? "" : outcome.error().message;
}

/// The value of a result that the test can't go on without.
template <typename T>
T unwrap(Result<T> result) {
  if (!result) {
    ADD_FAILURE() << result.error().message;
    std::exit(EXIT_FAILURE);
  }
  return std::move(*result);
}

inline Tensor makeTensor(TensorType type, const std::vector<double> &values) {
  Tensor tensor = unwrap(Tensor::create(std::move(type)));
  if (isInteger(tensor.getType().element))
    tensor.write(0, std::vector<int64_t>(values.begin(), values.end()));
  else
    tensor.write(0, values);
  return tensor;
}

inline std::vector<double> getValues(const Tensor &tensor) {
  std::vector<double> values(tensor.getValueCount());
  tensor.read(0, values);
  return values;
}

inline std::string readFile(const std::string &path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Gives each test an empty folder.
class FolderTest : public testing::Test {
protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string getPath(const std::string &name) const {
    return folder + "/" + name;
  }

  std::string folder = testing::TempDir() + "fusion-test-XXXXXX";
};

} // namespace fusion

#endif // FUSION_TEST_UNIT_SUPPORT_TESTING_H
