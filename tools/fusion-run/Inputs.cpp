#include "Inputs.h"

#include "llvm/Support/FileSystem.h"

using namespace fusion;
using namespace fusion::run;

/// Paths and keys may both hold colons, so the path is the longest start of
/// `spec` that names a file or a folder.
static std::pair<std::string, std::optional<std::string>>
splitPathAndKey(const std::string &spec) {
  if (!llvm::sys::fs::exists(spec))
    for (size_t end = spec.size(); end-- > 0;)
      if (spec[end] == ':' && llvm::sys::fs::exists(spec.substr(0, end)))
        return {spec.substr(0, end), spec.substr(end + 1)};
  return {spec, std::nullopt};
}

static bool fits(const TensorType &found, const TensorType &needed) {
  return found.element == needed.element &&
         std::ranges::equal(found.shape, needed.shape,
                            [](int64_t size, int64_t wanted) {
                              return wanted < 0 || size == wanted;
                            });
}

Status Inputs::addSource(const std::string &path,
                         const std::optional<std::string> &key) {
  if (!checkpoints.contains(path)) {
    Result<Checkpoint> checkpoint = Checkpoint::open(path);
    FUSION_TRY(checkpoint);
    checkpoints.emplace(path, std::move(*checkpoint));
  }
  Result<StoredTensor> tensor = checkpoints.at(path).find(key);
  FUSION_TRY(tensor);
  sources.push_back({key ? path + ":" + *key : path, *tensor});
  return {};
}

Status Inputs::checkSources() const {
  if (sources.size() != types.size()) {
    std::string message =
        fmt::format("found {} --input, but the program needs {}",
                    sources.size(), types.size());
    for (auto [argument, type] : llvm::zip_equal(descriptions, types))
      message += fmt::format("\n  {} is {}", argument, toString(type));
    return Error{message};
  }
  for (auto [source, argument, type] :
       llvm::zip_equal(sources, descriptions, types))
    if (!fits(source.tensor.type, type))
      return makeError("{} holds {}, but {} needs {}", source.name,
                       toString(source.tensor.type), argument, toString(type));
  return {};
}

Result<Inputs> Inputs::find(std::vector<TensorType> types,
                            const std::vector<std::string> &names,
                            const Options &options) {
  Inputs inputs;
  inputs.types = std::move(types);
  inputs.seed = options.seed;
  for (auto [index, name] : llvm::enumerate(names))
    inputs.descriptions.push_back(
        name.empty() ? fmt::format("argument {}", index)
                     : fmt::format("argument {} (%{})", index, name));
  for (const std::string &spec : options.inputs) {
    auto [path, key] = splitPathAndKey(spec);
    FUSION_TRY(inputs.addSource(path, key));
  }
  if (options.inputsFile)
    for (size_t index : llvm::seq(names.size()))
      FUSION_TRY(
          inputs.addSource(*options.inputsFile, fmt::format("arg{}", index)));
  if (!inputs.sources.empty())
    FUSION_TRY(inputs.checkSources());
  return inputs;
}

Status Inputs::specializeToSources(Program &program) const {
  std::vector<std::vector<int64_t>> shapes;
  std::string notes;
  for (auto [source, argument, type] :
       llvm::zip_equal(sources, descriptions, types)) {
    const TensorType &found = source.tensor.type;
    shapes.push_back(found.shape);
    if (found != type)
      notes += fmt::format("\nnote: {} is {}, from {}", argument,
                           toString(found), source.name);
  }
  if (Status status = program.specialize(shapes); !status)
    return Error{status.error().message + notes};
  return {};
}

Result<Inputs> Inputs::bind(Program &program, const Options &options) {
  Result<Inputs> inputs =
      find(program.getArgumentTypes(), program.getArgumentNames(), options);
  FUSION_TRY(inputs);
  if (inputs->sources.empty()) {
    auto shapes = resolveShapes(program, options.shapes);
    FUSION_TRY(shapes);
    FUSION_TRY(program.specialize(*shapes));
  } else {
    FUSION_TRY(inputs->specializeToSources(program));
  }
  inputs->types = program.getArgumentTypes();
  return inputs;
}

Result<Inputs> Inputs::bind(const Package &package, const Options &options) {
  return find(package.plans.front().arguments,
              package.plans.front().argumentNames, options);
}

std::vector<std::string> Inputs::getPaths() const {
  std::vector<std::string> paths;
  for (const Checkpoint &checkpoint : llvm::make_second_range(checkpoints))
    llvm::append_range(paths, checkpoint.getPaths());
  return paths;
}

Result<std::vector<Tensor>> Inputs::read() const {
  std::vector<Tensor> tensors;
  for (auto [index, type] : llvm::enumerate(types)) {
    Result<Tensor> tensor = sources.empty()
                                ? makeRandomTensor(type, seed, index)
                                : sources[index].tensor.read();
    FUSION_TRY(tensor);
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}
