// A .npy file is a magic string, a version, the header's length, a header that
// is a Python dictionary, and the data.

#include "Formats.h"
#include "fusion/Support/Files.h"

#include "llvm/Support/Endian.h"

using namespace fusion;
using llvm::StringRef;

static constexpr llvm::StringLiteral magic = "\x93NUMPY";

namespace {
/// Reads a header such as
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
public:
  explicit HeaderParser(StringRef header) : rest(header) {}

  /// Everything about the tensor but its bytes.
  Result<StoredTensor> parse();

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  Error expected(std::string_view what) const {
    return makeError("expected {} in the .npy header, but found {}", what,
                     rest.trim().empty() ? "its end"
                                         : quote(rest.trim().take_front(24)));
  }
  Result<StringRef> parseString();
  Status parseElementType();
  Status parseOrder();
  Status parseShape();

  StringRef rest;
  StoredTensor tensor;
};
} // namespace

Result<StringRef> HeaderParser::parseString() {
  for (StringRef mark : {"'", "\""}) {
    if (!consume(mark))
      continue;
    auto [text, after] = rest.split(mark);
    rest = after;
    return text;
  }
  return expected("a string");
}

Status HeaderParser::parseElementType() {
  if (consume("["))
    return makeError("found an array of records, but one of numbers is needed");
  Result<StringRef> description = parseString();
  FUSION_TRY(description);
  tensor.isBigEndian = description->starts_with(">");
  StringRef code = description->ltrim("<>|=");
  std::optional<ElementType> element = findElementType(&ElementInfo::npy, code);
  if (!element)
    return makeError("found NumPy type {}, but one of {} is needed; bf16 and "
                     "FP8 come in .safetensors files",
                     quote(*description),
                     listElementTypes(&ElementInfo::npy, &ElementInfo::dtype));
  tensor.type.element = *element;
  return {};
}

Status HeaderParser::parseOrder() {
  tensor.isColumnMajor = consume("True");
  if (!tensor.isColumnMajor && !consume("False"))
    return expected("True or False");
  return {};
}

Status HeaderParser::parseShape() {
  if (!consume("("))
    return expected("'('");
  while (!consume(")")) {
    int64_t size = 0;
    if (rest.starts_with("-") || rest.consumeInteger(10, size))
      return expected("a size");
    tensor.type.shape.push_back(size);
    consume("L"); // Python 2 marks its long integers.
    if (!consume(",") && !rest.starts_with(")"))
      return expected("',' or ')'");
  }
  return {};
}

Result<StoredTensor> HeaderParser::parse() {
  std::map<StringRef, Status (HeaderParser::*)()> missing = {
      {"descr", &HeaderParser::parseElementType},
      {"fortran_order", &HeaderParser::parseOrder},
      {"shape", &HeaderParser::parseShape}};
  if (!consume("{"))
    return expected("'{'");
  while (!consume("}")) {
    Result<StringRef> key = parseString();
    FUSION_TRY(key);
    auto field = missing.extract(*key);
    if (!field)
      return makeError("the .npy header has an unknown or repeated key {}",
                       quote(*key));
    if (!consume(":"))
      return expected("':'");
    FUSION_TRY((this->*field.mapped())());
    if (!consume(",") && !rest.starts_with("}"))
      return expected("',' or '}'");
  }
  if (!missing.empty())
    return makeError("the .npy header lacks {}", quote(missing.begin()->first));
  return tensor;
}

bool fusion::isNpy(StringRef file) { return file.starts_with(magic); }

Result<StoredTensor> fusion::parseNpy(StringRef file) {
  Error cutShort = makeError("the file ends inside its .npy header");
  file = file.drop_front(magic.size());
  if (file.size() < 6)
    return cutShort;
  unsigned major = file.bytes_begin()[0], minor = file.bytes_begin()[1];
  if (major < 1 || major > 3)
    return makeError("found .npy version {}.{}, but 1.0 to 3.0 is needed",
                     major, minor);

  size_t length = major == 1 ? llvm::support::endian::read16le(file.data() + 2)
                             : llvm::support::endian::read32le(file.data() + 2);
  file = file.drop_front(major == 1 ? 4 : 6);
  FUSION_TRY(checkHeaderLength(length));
  if (file.size() < length)
    return cutShort;
  Result<StoredTensor> tensor = HeaderParser(file.take_front(length)).parse();
  FUSION_TRY(tensor);
  tensor->bytes = file.drop_front(length);
  FUSION_TRY(checkByteCount(*tensor));
  return tensor;
}

Status fusion::writeNpy(const std::string &path, const Tensor &tensor) {
  const TensorType &type = tensor.getType();
  // Version 1.0, and two bytes for the length of the rest.
  std::string header = magic.str() + std::string("\1\0\0\0", 4);
  size_t start = header.size();
  header +=
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}",
                  getInfo(type.element).npy, fmt::join(type.shape, ", "),
                  type.shape.size() == 1 ? "," : "");
  header.resize(llvm::alignTo(header.size() + 1, 64), ' ');
  header.back() = '\n';
  llvm::support::endian::write16le(&header[start - 2], header.size() - start);
  std::span<const char> data = tensor.getData<char>();
  std::string_view pieces[] = {header, {data.data(), data.size()}};
  return writeFileAtomically(path, pieces);
}
