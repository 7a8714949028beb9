// The parsers behind TensorFile. Their errors leave it to name the file.

#ifndef FUSION_LIB_TENSORFILES_FORMATS_H
#define FUSION_LIB_TENSORFILES_FORMATS_H

#include "fusion/TensorFiles/TensorFile.h"

#include "llvm/Support/JSON.h"

namespace fusion {

bool isNpy(llvm::StringRef file);
Result<StoredTensor> parseNpy(llvm::StringRef file);

bool isSafetensors(llvm::StringRef file);
Result<TensorFile::Entries> parseSafetensors(llvm::StringRef file);

Status checkHeaderLength(uint64_t bytes);

/// Fails unless `tensor` has exactly the bytes that its type needs.
Status checkByteCount(const StoredTensor &tensor);

/// Refuses a repeated key, too. Errors call the text `what`.
Result<llvm::json::Value> parseJson(llvm::StringRef text,
                                    std::string_view what);

Result<std::unique_ptr<llvm::MemoryBuffer>> mapFile(const std::string &path);

/// Says that `wanted` is absent, or that none was given, and lists the `keys`.
Error makeKeyError(std::string_view path,
                   const std::optional<std::string> &wanted,
                   llvm::ArrayRef<llvm::StringRef> keys);

/// Text from a file, quoted, shortened, and safe to send to a terminal.
std::string quote(llvm::StringRef text);

} // namespace fusion

#endif // FUSION_LIB_TENSORFILES_FORMATS_H
