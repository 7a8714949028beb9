// A run's arguments, from files or at random.

#ifndef FUSION_TOOLS_FUSION_RUN_INPUTS_H
#define FUSION_TOOLS_FUSION_RUN_INPUTS_H

#include "Options.h"

#include "fusion/Compiler/Program.h"
#include "fusion/Runtime/Package.h"
#include "fusion/TensorFiles/Checkpoint.h"

#include <map>

namespace fusion::run {

/// Shapes come first and data later, so that a run can be planned or refused
/// before anything large is read.
class Inputs {
public:
  /// Finds the tensors that `options` names, and gives `program` their shapes.
  static Result<Inputs> bind(Program &program, const Options &options);
  /// The same for a package, whose shapes are fixed.
  static Result<Inputs> bind(const Package &package, const Options &options);

  /// The files that the tensors are in, with their checkpoints' other files.
  std::vector<std::string> getPaths() const;

  Result<std::vector<Tensor>> read() const;

private:
  struct Source {
    /// As in `model.safetensors:wte.weight`.
    std::string name;
    StoredTensor tensor;
  };

  /// Checks the files that `options` names against the arguments.
  static Result<Inputs> find(std::vector<TensorType> types,
                             const std::vector<std::string> &names,
                             const Options &options);
  Status addSource(const std::string &path,
                   const std::optional<std::string> &key);
  Status checkSources() const;
  Status specializeToSources(Program &program) const;

  std::map<std::string, Checkpoint> checkpoints;
  /// One for each argument, or none if they are random.
  std::vector<Source> sources;
  std::vector<TensorType> types;
  /// As in `argument 0 (%x)`.
  std::vector<std::string> descriptions;
  uint64_t seed = 0;
};

/// Values that most programs can use; the same for the same seed and index.
Result<Tensor> makeRandomTensor(const TensorType &type, uint64_t seed,
                                uint64_t index);

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_INPUTS_H
