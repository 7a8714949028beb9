// Tensors by their keys, whether they are in one file or in shards.

#ifndef FUSION_TENSORFILES_CHECKPOINT_H
#define FUSION_TENSORFILES_CHECKPOINT_H

#include "fusion/TensorFiles/TensorFile.h"

namespace fusion {

/// A shard is opened only once one of its tensors is asked for.
class Checkpoint {
public:
  /// `path` is a tensor file, an index such as `model.safetensors.index.json`,
  /// or the folder of a model that has either.
  static Result<Checkpoint> open(const std::string &path);

  /// The tensor under `key`, or without a key, the only tensor. It lasts as
  /// long as the checkpoint.
  Result<StoredTensor> find(const std::optional<std::string> &key);

  /// The file or the index, then every shard, open or not.
  std::vector<std::string> getPaths() const;

private:
  explicit Checkpoint(std::string path) : path(std::move(path)) {}
  Status readIndex(llvm::StringRef text);

  std::string path;
  /// The path of each key's shard, if `path` is an index.
  std::map<std::string, std::string> shards;
  /// By their paths.
  std::map<std::string, TensorFile> files;
};

} // namespace fusion

#endif // FUSION_TENSORFILES_CHECKPOINT_H
