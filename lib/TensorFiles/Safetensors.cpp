// A .safetensors file is the header's length in 8 bytes, a JSON header that
// gives each tensor's type, shape and range of bytes, and the data.

#include "Formats.h"

#include "fusion/Support/Files.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"

#include <algorithm>
#include <array>

using namespace fusion;
using llvm::StringRef;
namespace json = llvm::json;

static constexpr size_t lengthBytes = 8;

static Result<std::vector<int64_t>> parseSizes(const json::Object &entry,
                                               const char *field) {
  Error malformed =
      makeError("'{}' must be a list of integers from 0 up", field);
  const json::Array *array = entry.getArray(field);
  if (!array)
    return malformed;
  std::vector<int64_t> sizes;
  for (const json::Value &value : *array) {
    // Converting a double near 2^63 is undefined, so those are turned away.
    if (value.getAsNumber().value_or(0) >= 0x1p63)
      return malformed;
    sizes.push_back(value.getAsInteger().value_or(-1));
    if (sizes.back() < 0)
      return malformed;
  }
  return sizes;
}

static Result<StoredTensor> parseEntry(const json::Value &value,
                                       StringRef data) {
  const json::Object *entry = value.getAsObject();
  std::optional<StringRef> name =
      entry ? entry->getString("dtype") : std::nullopt;
  if (!name)
    return makeError("the header gives no 'dtype'");
  std::optional<ElementType> element =
      findElementType(&ElementInfo::safetensors, *name);
  if (!element)
    return makeError("found type {}, but one of {} is needed", quote(*name),
                     listElementTypes(&ElementInfo::safetensors));

  Result<std::vector<int64_t>> shape = parseSizes(*entry, "shape");
  FUSION_TRY(shape);
  Result<std::vector<int64_t>> range = parseSizes(*entry, "data_offsets");
  FUSION_TRY(range);
  if (range->size() != 2 || range->front() > range->back())
    return makeError("'data_offsets' must be a start and an end, in order");
  if (static_cast<uint64_t>(range->back()) > data.size())
    return makeError("the file is cut short: it has {} bytes of data, but the "
                     "tensor ends at {}",
                     data.size(), range->back());

  StoredTensor tensor{{*element, *shape},
                      data.slice(range->front(), range->back())};
  FUSION_TRY(checkByteCount(tensor));
  return tensor;
}

/// Bytes that were inserted, as when a file is copied as text, shift the
/// tensors after them. Only the file's length shows it.
static Status checkNoSpareBytes(const json::Object &entries, StringRef data) {
  uint64_t end = 0;
  for (const auto &[key, value] : entries) {
    const json::Object *entry = value.getAsObject();
    Result<std::vector<int64_t>> range =
        entry ? parseSizes(*entry, "data_offsets") : Error();
    // A malformed entry may own any bytes.
    if (!range || range->size() != 2)
      return {};
    end = std::max<uint64_t>(end, std::ranges::max(*range));
  }
  if (data.size() <= end)
    return {};
  return makeError("the file has {} bytes of data, but its last tensor ends at "
                   "{}; it may have been copied as text",
                   data.size(), end);
}

bool fusion::isSafetensors(StringRef file) {
  // No text has a zero where the length's top byte is.
  return file.size() > lengthBytes && file[lengthBytes - 1] == 0 &&
         file.drop_front(lengthBytes).ltrim().starts_with("{");
}

Result<TensorFile::Entries> fusion::parseSafetensors(StringRef file) {
  uint64_t length = llvm::support::endian::read64le(file.data());
  file = file.drop_front(lengthBytes);
  FUSION_TRY(checkHeaderLength(length));
  if (length > file.size())
    return makeError("the file is cut short: it has {} bytes of a {}-byte "
                     "header",
                     file.size(), length);
  Result<json::Value> header = parseJson(file.take_front(length), "the header");
  FUSION_TRY(header);

  json::Object &described = *header->getAsObject();
  described.erase("__metadata__");
  StringRef data = file.drop_front(length);
  FUSION_TRY(checkNoSpareBytes(described, data));
  TensorFile::Entries entries;
  for (const auto &[key, value] : described)
    entries.emplace(key.str(), parseEntry(value, data));
  return entries;
}

Status fusion::writeSafetensors(const std::string &path,
                                std::vector<NamedTensor> tensors) {
  // The format allows no gaps, so the widest go first to keep all aligned.
  std::ranges::sort(tensors, std::less(), [](const NamedTensor &t) {
    return std::pair(-getByteWidth(t.tensor->getType().element), t.key);
  });

  json::Object entries;
  std::vector<std::string_view> pieces(1);
  uint64_t offset = 0;
  for (const auto &[key, tensor] : tensors) {
    const TensorType &type = tensor->getType();
    std::span<const char> data = tensor->getData<char>();
    entries[key] =
        json::Object{{"dtype", StringRef(getInfo(type.element).safetensors)},
                     {"shape", type.shape},
                     {"data_offsets", {offset, offset + data.size()}}};
    pieces.emplace_back(data.data(), data.size());
    offset += data.size();
  }

  std::string header(lengthBytes, 0);
  llvm::raw_string_ostream(header) << json::Value(std::move(entries));
  header.resize(llvm::alignTo(header.size(), 16), ' ');
  llvm::support::endian::write64le(header.data(), header.size() - lengthBytes);
  pieces.front() = header;
  return writeFileAtomically(path, pieces);
}
