#include "fusion/TensorFiles/Checkpoint.h"

#include "../Support/Testing.h"

using namespace fusion;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {
std::string encodeLength(size_t length, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i)
    text += static_cast<char>(length >> 8 * i);
  return text;
}

std::string makeNpy(const std::string &header, const std::string &data,
                    char version = 1) {
  return "\x93NUMPY"s + version + '\0' +
         encodeLength(header.size(), version == 1 ? 2 : 4) + header + data;
}

std::string describe(const std::string &type, const std::string &shape,
                     const std::string &isFortran = "False") {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}  \n",
                     type, isFortran, shape);
}

std::string makeSafetensors(const std::string &header,
                            const std::string &data) {
  return encodeLength(header.size(), 8) + header + data;
}

Result<Tensor> read(const std::string &bytes,
                    const std::optional<std::string> &key = {}) {
  Result<TensorFile> file =
      TensorFile::parse(llvm::MemoryBuffer::getMemBufferCopy(bytes, "input"));
  FUSION_TRY(file);
  Result<StoredTensor> stored = file->find(key);
  FUSION_TRY(stored);
  return stored->read();
}

std::vector<double> readValues(const std::string &bytes,
                               const std::optional<std::string> &key = {}) {
  return getValues(unwrap(read(bytes, key)));
}

TEST(NpyTest, ReadsEveryVersion) {
  for (char version : {1, 2, 3})
    EXPECT_THAT(readValues(makeNpy(describe("'<f2'", "(2,)"),
                                   "\x00\x3c\x00\xc0"s, version)),
                ElementsAre(1, -2));
}

TEST(NpyTest, ReadsFortranOrder) {
  Tensor tensor = unwrap(read(makeNpy(describe("'|i1'", "(2, 3, 2)", "True"),
                                      "\1\7\3\11\5\13\2\10\4\12\6\14")));
  EXPECT_EQ(toString(tensor.getType()), "tensor<2x3x2xi8>");
  EXPECT_THAT(getValues(tensor),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
}

TEST(NpyTest, SwapsEachPartOfABigEndianScalar) {
  EXPECT_THAT(
      readValues(makeNpy(describe("'>c8'", "()"), "\x3f\x80\0\0\xc0\0\0\0"s)),
      ElementsAre(1, -2));
}

TEST(NpyTest, ReadsEmptyTensorsAndOtherWritersHeaders) {
  std::string header = R"({"shape":(0L,3L),"fortran_order":True,"descr":"f8"})";
  EXPECT_EQ(toString(unwrap(read(makeNpy(header, ""))).getType()),
            "tensor<0x3xf64>");
}

TEST(NpyTest, NormalizesBooleans) {
  EXPECT_THAT(readValues(makeNpy(describe("'|b1'", "(3,)"), "\0\2\xff"s)),
              ElementsAre(0, 1, 1));
}

TEST(NpyTest, ExplainsWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {makeNpy(describe("'<f4'", "(2,)"), "1234"),
       "input: found 4 bytes of data, but tensor<2xf32> needs 8"},
      {makeNpy(describe("'<u2'", "()"), "12"), "found NumPy type '<u2'"},
      {makeNpy(describe("[('x', '<f4')]", "()"), ""), "an array of records"},
      {makeNpy(describe("'<f4'", "(-1,)"), ""), "expected a size"},
      {makeNpy(describe("'<f4'", "(4294967296, 4294967296)"), ""), "too large"},
      {makeNpy("{'descr': '<f4'}", ""), "lacks 'fortran_order'"},
      {makeNpy("{}", "", 4), "version 4.0"},
      {"\x93NUMPY\2\0\xff\xff\xff\x7f"s, "but the limit is 100000000"},
      {"", "an empty file"},
      {"PK\3\4", "a zip archive"},
      {"1.0,2.0\n", "starts with '1.0,2.0\\n'"},
  };
  for (const auto &[bytes, message] : mistakes)
    EXPECT_THAT(getMessage(read(bytes)), HasSubstr(message));
}

const std::string model = makeSafetensors(
    R"({"__metadata__": {"format": "pt"},
        "ids": {"dtype": "F8_E3M4", "shape": [1], "data_offsets": [0, 1]},
        "w": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [1, 5]}})",
    "\7\x80\x3f\x00\xc0"s);

TEST(SafetensorsTest, ReadsAnUnalignedTensorBesideAForeignOne) {
  EXPECT_THAT(readValues(model, "w"), ElementsAre(1, -2));
  EXPECT_THAT(
      getMessage(read(model, "ids")),
      HasSubstr("input: tensor 'ids': found type 'F8_E3M4', but one of"));
}

TEST(SafetensorsTest, ListsTheKeys) {
  EXPECT_EQ(getMessage(read(model, "x")),
            "input: there is no key 'x'; its keys are 'ids', 'w'");
  EXPECT_THAT(getMessage(read(model)), HasSubstr("a key is needed"));
}

TEST(SafetensorsTest, ListsTheNearestOfManyKeysFirst) {
  std::string header = R"({"wte.weight": 0)";
  for (int layer = 0; layer < 50; ++layer)
    header += fmt::format(R"(, "h.{}.bias": 0)", layer);
  std::string message =
      getMessage(read(makeSafetensors(header + "}", ""), "wte.wieght"));
  EXPECT_THAT(message, HasSubstr("its keys are 'wte.weight', "));
  EXPECT_THAT(message, testing::EndsWith("and 31 more"));
}

TEST(SafetensorsTest, ExplainsWhatIsWrong) {
  auto entry = [](const std::string &shape, const std::string &offsets) {
    return R"({"w": {"dtype": "I8", "shape": )" + shape +
           R"(, "data_offsets": )" + offsets + "}}";
  };
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {entry("[3]", "[0, 2]"), "found 2 bytes of data, but tensor<3xi8> needs"},
      {entry("[3]", "[0, 3]"), "cut short"},
      {entry("[1]", "[2, 1]"), "in order"},
      {entry("[1]", "[0, 1]"),
       "input: the file has 2 bytes of data, but its last tensor ends at 1"},
      {entry("[1.5]", "[0, 2]"), "'shape' must be"},
      {entry("[1]", "[0, 18446744073709551615]"), "'data_offsets' must be"},
      {R"({"w": 1})", "no 'dtype'"},
      {R"({"w": )", "not JSON"},
      {R"({"w": {}, "v": {"w": "w"}, "\u0077" : {}})", "has the key 'w' twice"},
      {R"({"w": {"shape": [2], "shape": [1]}})", "has the key 'shape' twice"},
      {R"({"w": )" + std::string(1000000, '['), "nested over 64 deep"},
  };
  for (const auto &[header, message] : mistakes)
    EXPECT_THAT(getMessage(read(makeSafetensors(header, "12"), "w")),
                HasSubstr(message));
}

TEST(TensorFileTest, RefusesEveryTruncation) {
  std::string npy = makeNpy(describe("'<i4'", "(1,)"), "1234", 2);
  for (size_t size = 0; size < npy.size(); ++size)
    EXPECT_FALSE(read(npy.substr(0, size))) << size;
  for (size_t size = 0; size < model.size(); ++size)
    EXPECT_FALSE(read(model.substr(0, size), "w")) << size;
}

TEST(NpyTest, RefusesARepeatedKey) {
  EXPECT_THAT(
      getMessage(read(makeNpy(describe("'i1'", "(), 'descr': 'b1'"), "1"))),
      HasSubstr("repeated key 'descr'"));
}

/// Two shards, whose tensors `a` and `b` hold 1 and 2.
class CheckpointTest : public FolderTest {
protected:
  void SetUp() override {
    FolderTest::SetUp();
    for (auto [key, value] : {std::pair("a"s, 1.0), std::pair("b"s, 2.0)}) {
      Tensor tensor = makeTensor({ElementType::F32, {}}, {value});
      ASSERT_TRUE(
          writeSafetensors(getPath(key + ".safetensors"), {{key, &tensor}}));
    }
  }
  std::string writeIndex(const std::string &map, const std::string &start = "",
                         const std::string &name = "model") {
    std::string path = getPath(name + ".safetensors.index.json");
    std::ofstream(path) << start << R"({"metadata": {}, "weight_map": {)" << map
                        << "}}";
    return path;
  }
  static Result<double> load(const std::string &path,
                             const std::optional<std::string> &key) {
    Result<Checkpoint> checkpoint = Checkpoint::open(path);
    FUSION_TRY(checkpoint);
    Result<StoredTensor> stored = checkpoint->find(key);
    FUSION_TRY(stored);
    return unwrap(stored->read()).getValue(0);
  }

  const std::string both = R"("a": "a.safetensors", "b": "b.safetensors")";
};

TEST_F(CheckpointTest, ReadsThroughAnIndexOrItsFolder) {
  std::string index = writeIndex(both, "\xEF\xBB\xBF\r\n");
  EXPECT_EQ(unwrap(load(index, "a")), 1);
  EXPECT_EQ(unwrap(load(folder, "b")), 2);
  EXPECT_THAT(
      unwrap(Checkpoint::open(folder)).getPaths(),
      ElementsAre(index, getPath("a.safetensors"), getPath("b.safetensors")));
}

TEST_F(CheckpointTest, NeedsOnlyTheShardsThatAreRead) {
  writeIndex(both);
  std::filesystem::remove(getPath("b.safetensors"));
  EXPECT_EQ(unwrap(load(folder, "a")), 1);
  EXPECT_THAT(getMessage(load(folder, "b")),
              testing::AllOf(HasSubstr("b.safetensors': No such file"),
                             HasSubstr("index.json puts 'b' in that shard")));
}

TEST_F(CheckpointTest, RefusesWhatAnIndexCannotGive) {
  EXPECT_THAT(getMessage(load(writeIndex(both), {})),
              HasSubstr("a key is needed"));
  EXPECT_THAT(getMessage(load(writeIndex(both, "// Notes\n"), "a")),
              HasSubstr("the index is not JSON"));
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {both, "there is no key 'c'; its keys are 'a', 'b'"},
      {R"("c": "a.safetensors")", "a.safetensors: there is no key 'c'"},
      {R"("c": "a.safetensors", "c": "b.safetensors")", "the key 'c' twice"},
      {R"("c": "../a.safetensors")", "a file in the index's folder"},
      {R"("c": 1)", "a file in the index's folder"},
      {R"("c")", "the index is not JSON"},
      {"", "needs a 'weight_map'"},
  };
  for (const auto &[map, message] : mistakes)
    EXPECT_THAT(getMessage(load(writeIndex(map), "c")), HasSubstr(message));
}

TEST_F(CheckpointTest, DoesNotGuessAmongAFoldersFiles) {
  EXPECT_THAT(getMessage(load(folder, "a")),
              HasSubstr("but no model.safetensors.index.json"));
  std::filesystem::remove(getPath("b.safetensors"));
  EXPECT_EQ(unwrap(load(folder, "a")), 1);
  writeIndex(both, "", "one");
  writeIndex(both, "", "other");
  EXPECT_THAT(getMessage(load(folder, "a")),
              HasSubstr("name the file to read"));
}

using WriteTest = FolderTest;

TEST_F(WriteTest, RoundTripsEveryTypeAligned) {
  std::vector<Tensor> tensors;
  for (int i = 0; i <= static_cast<int>(ElementType::ComplexF64); ++i)
    tensors.push_back(
        makeTensor({static_cast<ElementType>(i), {3, 1}}, {1, -2, 3}));
  std::vector<NamedTensor> named;
  named.reserve(tensors.size());
  for (const Tensor &tensor : tensors)
    named.push_back({toString(tensor.getType()), &tensor});
  ASSERT_TRUE(writeSafetensors(getPath("out"), named));

  TensorFile file = unwrap(TensorFile::open(getPath("out")));
  for (const auto &[key, tensor] : named) {
    StoredTensor stored = unwrap(file.find(key));
    EXPECT_EQ(stored.type, tensor->getType());
    EXPECT_EQ(getValues(unwrap(stored.read())), getValues(*tensor));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(stored.bytes.data()) %
                  getByteWidth(stored.type.element),
              0U);
  }
}
} // namespace
