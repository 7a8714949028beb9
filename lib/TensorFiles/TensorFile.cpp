#include "fusion/TensorFiles/TensorFile.h"

#include "Formats.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <algorithm>
#include <cstring>

using namespace fusion;
using llvm::StringRef;

std::string fusion::quote(StringRef text) {
  constexpr size_t maxLength = 100;
  std::string escaped;
  llvm::raw_string_ostream(escaped).write_escaped(text.take_front(maxLength),
                                                  /*UseHexEscapes=*/true);
  return fmt::format("'{}{}'", escaped, text.size() > maxLength ? "..." : "");
}

Status fusion::checkHeaderLength(uint64_t bytes) {
  // This is .safetensors' own limit.
  constexpr uint64_t limit = 100'000'000;
  if (bytes <= limit)
    return {};
  return makeError("the header has {} bytes, but the limit is {}", bytes,
                   limit);
}

Status fusion::checkByteCount(const StoredTensor &tensor) {
  if (!tensor.type.isSized())
    return makeError("{} is too large for any file", toString(tensor.type));
  if (tensor.bytes.size() != tensor.type.getByteSize())
    return makeError("found {} bytes of data, but {} needs {}",
                     tensor.bytes.size(), toString(tensor.type),
                     tensor.type.getByteSize());
  return {};
}

static void copyFromColumnMajor(std::string_view source, Tensor &tensor) {
  const std::vector<int64_t> &shape = tensor.getType().shape;
  size_t width = getByteWidth(tensor.getType().element);
  std::vector<int64_t> strides(shape.size(), width), index(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];

  int64_t offset = 0;
  for (; !source.empty(); source.remove_prefix(width)) {
    std::memcpy(&tensor.getBytes()[offset], source.data(), width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (++index[axis] < shape[axis]) {
        offset += strides[axis];
        break;
      }
      offset -= strides[axis] * (shape[axis] - 1);
      index[axis] = 0;
    }
  }
}

Result<Tensor> StoredTensor::read() const {
  Result<Tensor> tensor = Tensor::create(type);
  FUSION_TRY(tensor);
  std::span<char> data = tensor->getData<char>();
  if (isColumnMajor)
    copyFromColumnMajor(bytes, *tensor);
  else
    std::ranges::copy(bytes, data.begin());

  if (isBigEndian) {
    size_t width = getByteWidth(getPartType(type.element));
    for (size_t offset = 0; offset < data.size(); offset += width)
      std::ranges::reverse(data.subspan(offset, width));
  }
  if (type.element == ElementType::I1)
    for (char &value : data)
      value = static_cast<char>(value != 0);
  return tensor;
}

/// Recognises the files that people most often take for a tensor file.
static std::string describeForeignFile(StringRef file) {
  if (file.empty())
    return "an empty file";
  if (file.starts_with("PK\3\4"))
    return "a zip archive, such as a .npz or a PyTorch checkpoint";
  if (file.starts_with("version https://git-lfs"))
    return "a Git LFS pointer, whose data has not been fetched";
  return "a file that starts with " + quote(file.take_front(16));
}

static Result<TensorFile::Entries> parseEntries(StringRef file) {
  if (isNpy(file)) {
    Result<StoredTensor> tensor = parseNpy(file);
    FUSION_TRY(tensor);
    return TensorFile::Entries{{"", tensor}};
  }
  if (isSafetensors(file))
    return parseSafetensors(file);
  return makeError("expected a .npy or .safetensors file, but found {}",
                   describeForeignFile(file));
}

Result<std::unique_ptr<llvm::MemoryBuffer>>
fusion::mapFile(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("cannot read '{}': {}", path, buffer.getError().message());
  return std::move(*buffer);
}

Result<TensorFile> TensorFile::open(const std::string &path) {
  auto buffer = mapFile(path);
  FUSION_TRY(buffer);
  return parse(std::move(*buffer));
}

Result<TensorFile>
TensorFile::parse(std::unique_ptr<llvm::MemoryBuffer> buffer) {
  Result<Entries> entries = parseEntries(buffer->getBuffer());
  if (!entries)
    return makeError("{}: {}", buffer->getBufferIdentifier().str(),
                     entries.error().message);
  bool hasKeys = !isNpy(buffer->getBuffer());
  return TensorFile(std::move(buffer), std::move(*entries), hasKeys);
}

static std::string describeKeys(llvm::ArrayRef<StringRef> keys,
                                std::string_view wanted) {
  constexpr size_t maxListed = 20;
  if (keys.empty())
    return "it holds no tensors";
  // A model has hundreds of keys, so those nearest the wanted one go first.
  std::vector<std::pair<unsigned, StringRef>> ranked;
  for (StringRef key : keys)
    ranked.emplace_back(keys.size() > maxListed && !wanted.empty()
                            ? key.take_front(256).edit_distance(wanted)
                            : 0,
                        key);
  llvm::sort(ranked);
  std::vector<std::string> listed;
  for (size_t i = 0; i < std::min(maxListed, ranked.size()); ++i)
    listed.push_back(quote(ranked[i].second));
  std::string text = fmt::format("its keys are {}", fmt::join(listed, ", "));
  if (ranked.size() > maxListed)
    text += fmt::format(" and {} more", ranked.size() - maxListed);
  return text;
}

Error fusion::makeKeyError(std::string_view path,
                           const std::optional<std::string> &wanted,
                           llvm::ArrayRef<StringRef> keys) {
  if (!wanted)
    return makeError("{}: a key is needed, as in FILE:KEY; {}", path,
                     describeKeys(keys, ""));
  return makeError("{}: there is no key {}; {}", path, quote(*wanted),
                   describeKeys(keys, *wanted));
}

Result<StoredTensor>
TensorFile::find(const std::optional<std::string> &key) const {
  std::string path = buffer->getBufferIdentifier().str();
  if (key && !hasKeys)
    return makeError("{}: key {} was asked for, but a .npy file has no keys",
                     path, quote(*key));
  auto entry = key ? entries.find(*key) : entries.begin();
  if (key ? entry == entries.end() : entries.size() != 1)
    return makeKeyError(
        path, key,
        llvm::to_vector_of<StringRef>(llvm::make_first_range(entries)));
  if (!entry->second)
    return makeError("{}: tensor {}: {}", path, quote(entry->first),
                     entry->second.error().message);
  return entry->second;
}
