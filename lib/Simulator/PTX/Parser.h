// Parses PTX text.

#ifndef FUSION_SIMULATOR_PTX_PARSER_H
#define FUSION_SIMULATOR_PTX_PARSER_H

#include "Error.h"
#include "PTX/Syntax.h"

namespace fusion::sim {

/// Accepts any bytes, and reports the first mistake with its line.
[[nodiscard]] MaybeError parseModule(std::string_view text,
                                     ModuleSyntax &module);

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_PTX_PARSER_H
