// Reading and writing .npy and .safetensors files.

#ifndef FUSION_TENSORFILES_TENSORFILE_H
#define FUSION_TENSORFILES_TENSORFILE_H

#include "fusion/Support/Result.h"
#include "fusion/Support/Tensor.h"

#include "llvm/Support/MemoryBuffer.h"

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fusion {

/// A tensor as it lies in a file, which must outlive it.
struct StoredTensor {
  TensorType type;
  std::string_view bytes;
  bool isBigEndian = false;
  bool isColumnMajor = false;

  /// Copies the tensor into memory, in our own layout.
  Result<Tensor> read() const;
};

/// A file is mapped into memory, so only the tensors that are read cost time.
/// Its contents tell its format; its name does not. Errors name the file.
class TensorFile {
public:
  static Result<TensorFile> open(const std::string &path);
  static Result<TensorFile> parse(std::unique_ptr<llvm::MemoryBuffer> buffer);

  /// The tensor under `key`, or without a key, the file's only tensor.
  Result<StoredTensor> find(const std::optional<std::string> &key) const;

  /// A tensor that we can't use is an error only for those who ask for it.
  using Entries = std::map<std::string, Result<StoredTensor>>;

private:
  TensorFile(std::unique_ptr<llvm::MemoryBuffer> buffer, Entries entries,
             bool hasKeys)
      : buffer(std::move(buffer)), entries(std::move(entries)),
        hasKeys(hasKeys) {}

  std::unique_ptr<llvm::MemoryBuffer> buffer;
  Entries entries;
  bool hasKeys;
};

struct NamedTensor {
  std::string key;
  const Tensor *tensor;
};

/// Writes the file whole or not at all.
Status writeSafetensors(const std::string &path,
                        std::vector<NamedTensor> tensors);

/// The same, for a tensor of a type that NumPy has.
Status writeNpy(const std::string &path, const Tensor &tensor);

} // namespace fusion

#endif // FUSION_TENSORFILES_TENSORFILE_H
