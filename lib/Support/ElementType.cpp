#include "fusion/Support/ElementType.h"

#include <fmt/format.h>

#include <vector>

using namespace fusion;

static_assert(!findElementType([](const ElementInfo &info) {
  return &getInfo(info.type) != &info;
}),
              "the rows must be in the order of ElementType");

std::optional<ElementType>
fusion::findElementType(std::string_view ElementInfo::*column,
                        std::string_view name) {
  return findElementType([&](const ElementInfo &info) {
    return !name.empty() && info.*column == name;
  });
}

std::string fusion::listElementTypes(std::string_view ElementInfo::*column,
                                     std::string_view ElementInfo::*shown) {
  std::vector<std::string_view> names;
  for (const ElementInfo &info : elementTypes)
    if (!(info.*column).empty())
      names.push_back(info.*(shown ? shown : column));
  return fmt::format("{} or {}",
                     fmt::join(names.begin(), names.end() - 1, ", "),
                     names.back());
}
