// An index is a JSON object whose "weight_map" gives each key's file, relative
// to the index.

#include "fusion/TensorFiles/Checkpoint.h"

#include "Formats.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace fusion;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

/// The lower, the likelier that a folder's file is its checkpoint.
static std::optional<int> rankAsCheckpoint(StringRef name) {
  // macOS leaves such a twin beside each file that it copies.
  if (name.starts_with("._"))
    return std::nullopt;
  if (name == "model.safetensors" || name == "model.safetensors.index.json")
    return 0;
  if (name.contains(".safetensors.index.") && name.ends_with(".json"))
    return 1;
  return name.ends_with(".safetensors") ? std::optional(2) : std::nullopt;
}

static Result<std::string> findInFolder(const std::string &folder) {
  std::map<int, std::set<std::string>> ranked;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (std::optional<int> rank =
            rankAsCheckpoint(paths::filename(entry->path())))
      ranked[*rank].insert(entry->path());
  if (error)
    return makeError("cannot read '{}': {}", folder, error.message());
  if (ranked.empty())
    return makeError("{}: this folder has no .safetensors file, and no index "
                     "such as model.safetensors.index.json",
                     folder);
  const auto &[rank, best] = *ranked.begin();
  if (best.size() == 1)
    return *best.begin();
  return makeError(
      "{}: this folder has both {} and {}{}; name the file to read", folder,
      quote(paths::filename(*best.begin())),
      quote(paths::filename(*std::next(best.begin()))),
      rank == 2 ? ", but no model.safetensors.index.json" : "");
}

/// The file in UTF-8, if it starts as a JSON object does or is named as one.
static std::optional<std::string> getIndexText(StringRef file, StringRef path) {
  if (isSafetensors(file) || isNpy(file))
    return std::nullopt;
  std::string converted;
  if (llvm::ArrayRef bytes(file.data(), file.size());
      llvm::hasUTF16ByteOrderMark(bytes) && bytes.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(bytes, converted))
    file = converted;
  file.consume_front("\xEF\xBB\xBF");
  // A damaged .safetensors file may start with a brace too, but has zeros.
  bool isObject =
      file.ltrim().starts_with("{") && !file.take_front(8).contains('\0');
  if (!isObject && !path.ends_with(".json"))
    return std::nullopt;
  return file.str();
}

Status Checkpoint::readIndex(StringRef text) {
  Result<llvm::json::Value> index = parseJson(text, "the index");
  FUSION_TRY(index);
  const llvm::json::Object *root = index->getAsObject();
  const llvm::json::Object *map =
      root ? root->getObject("weight_map") : nullptr;
  if (!map || map->empty())
    return makeError("found JSON, but an index needs a 'weight_map' that gives "
                     "each key's file");
  for (const auto &[key, value] : *map) {
    StringRef name = value.getAsString().value_or("");
    if (name.empty() || name.contains('\0') || paths::is_absolute(name) ||
        llvm::is_contained(llvm::split(name, '/'), ".."))
      return makeError("the shard of {} must be the name of a file in the "
                       "index's folder",
                       quote(key));
    llvm::SmallString<128> shard = paths::parent_path(path);
    paths::append(shard, name);
    shards.emplace(key.str(), shard);
  }
  return {};
}

Result<Checkpoint> Checkpoint::open(const std::string &path) {
  Result<std::string> chosen = path;
  if (fs::is_directory(path))
    chosen = findInFolder(path);
  FUSION_TRY(chosen);
  auto buffer = mapFile(*chosen);
  FUSION_TRY(buffer);
  Checkpoint checkpoint(*chosen);
  if (std::optional<std::string> text =
          getIndexText((*buffer)->getBuffer(), *chosen)) {
    if (Status read = checkpoint.readIndex(*text); !read)
      return makeError("{}: {}", *chosen, read.error().message);
    return checkpoint;
  }
  Result<TensorFile> file = TensorFile::parse(std::move(*buffer));
  FUSION_TRY(file);
  checkpoint.files.emplace(*chosen, std::move(*file));
  return checkpoint;
}

Result<StoredTensor> Checkpoint::find(const std::optional<std::string> &key) {
  if (shards.empty())
    return files.at(path).find(key);
  auto entry = key ? shards.find(*key) : shards.begin();
  if (key ? entry == shards.end() : shards.size() != 1)
    return makeKeyError(
        path, key,
        llvm::to_vector_of<StringRef>(llvm::make_first_range(shards)));

  const std::string &name = entry->first, &shard = entry->second;
  auto blameIndex = [&](const Error &error) {
    return makeError("{}\nnote: {} puts {} in that shard", error.message, path,
                     quote(name));
  };
  if (!files.contains(shard)) {
    Result<TensorFile> file = TensorFile::open(shard);
    if (!file)
      return blameIndex(file.error());
    files.emplace(shard, std::move(*file));
  }
  Result<StoredTensor> tensor = files.at(shard).find(name);
  if (!tensor)
    return blameIndex(tensor.error());
  return tensor;
}

std::vector<std::string> Checkpoint::getPaths() const {
  auto named = llvm::make_second_range(shards);
  std::vector<std::string> all{path};
  llvm::append_range(all, std::set<std::string>(named.begin(), named.end()));
  return all;
}
