// Parses a .npy or .safetensors file, and reads its tensors.

#include "Fuzzer.h"

#include "fusion/TensorFiles/TensorFile.h"

using namespace fusion;

static void fuzz(std::string_view input) {
  Result<TensorFile> file = TensorFile::parse(llvm::MemoryBuffer::getMemBuffer(
      input, "input", /*RequiresNullTerminator=*/false));
  if (!file)
    return;
  // The seeds have these keys.
  const std::optional<std::string> keys[] = {std::nullopt, "arg0", "arg1", "x"};
  for (const std::optional<std::string> &key : keys) {
    Result<StoredTensor> stored = file->find(key);
    if (!stored)
      continue;
    Result<Tensor> tensor = stored->read();
    assert(tensor && tensor->getBytes().size() == stored->bytes.size());
    std::vector<double> values(tensor->getValueCount());
    tensor->read(0, values);
  }
}
