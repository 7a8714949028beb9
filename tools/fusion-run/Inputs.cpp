#include "Inputs.h"

#include "llvm/Support/FileSystem.h"

using namespace fusion;
using namespace fusion::run;

/// Paths and keys may both hold colons, so the path is the longest start of
/// `spec` that names a file.
static std::pair<std::string, std::optional<std::string>>
splitPathAndKey(const std::string &spec) {
  if (!llvm::sys::fs::exists(spec))
    for (size_t end = spec.size(); end-- > 0;)
      if (spec[end] == ':' && llvm::sys::fs::exists(spec.substr(0, end)))
        return {spec.substr(0, end), spec.substr(end + 1)};
  return {spec, std::nullopt};
}

/// As in `argument 0 (%x)`.
static std::vector<std::string> describeArguments(const Program &program) {
  std::vector<std::string> descriptions;
  for (auto [index, name] : llvm::enumerate(program.getArgumentNames()))
    descriptions.push_back(name.empty()
                               ? fmt::format("argument {}", index)
                               : fmt::format("argument {} (%{})", index, name));
  return descriptions;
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
  if (!files.contains(path)) {
    Result<TensorFile> file = TensorFile::open(path);
    FUSION_TRY(file);
    files.emplace(path, std::move(*file));
  }
  Result<StoredTensor> tensor = files.at(path).find(key);
  FUSION_TRY(tensor);
  sources.push_back({key ? path + ":" + *key : path, *tensor});
  return {};
}

Status Inputs::specializeToSources(Program &program) const {
  std::vector<TensorType> needed = program.getArgumentTypes();
  std::vector<std::string> arguments = describeArguments(program);
  if (sources.size() != needed.size()) {
    std::string message =
        fmt::format("found {} --input, but the program needs {}",
                    sources.size(), needed.size());
    for (auto [argument, type] : llvm::zip_equal(arguments, needed))
      message += fmt::format("\n  {} is {}", argument, toString(type));
    return Error{message};
  }

  std::vector<std::vector<int64_t>> shapes;
  std::string notes;
  for (auto [source, argument, type] :
       llvm::zip_equal(sources, arguments, needed)) {
    const TensorType &found = source.tensor.type;
    if (!fits(found, type))
      return makeError("{} holds {}, but {} needs {}", source.name,
                       toString(found), argument, toString(type));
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
  Inputs inputs;
  inputs.seed = options.seed;
  for (const std::string &spec : options.inputs) {
    auto [path, key] = splitPathAndKey(spec);
    FUSION_TRY(inputs.addSource(path, key));
  }
  if (options.inputsFile)
    for (unsigned index : llvm::seq(program.getEntry().getNumArguments()))
      FUSION_TRY(
          inputs.addSource(*options.inputsFile, fmt::format("arg{}", index)));

  if (inputs.sources.empty()) {
    auto shapes = resolveShapes(program, options.shapes);
    FUSION_TRY(shapes);
    FUSION_TRY(program.specialize(*shapes));
  } else {
    FUSION_TRY(inputs.specializeToSources(program));
  }
  inputs.types = program.getArgumentTypes();
  return inputs;
}

std::vector<std::string> Inputs::getPaths() const {
  auto paths = llvm::make_first_range(files);
  return {paths.begin(), paths.end()};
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
