// Writing files whole or not at all.

#ifndef FUSION_SUPPORT_FILES_H
#define FUSION_SUPPORT_FILES_H

#include "fusion/Support/Result.h"

#include <span>
#include <string>
#include <string_view>

namespace fusion {

/// Replaces the file at `path`, or leaves it as it was. A symbolic link is
/// followed and kept, as are the file's permissions. Devices and pipes can't be
/// replaced, so they are written in place.
Status writeFileAtomically(const std::string &path, std::string_view bytes);

/// Likewise, for contents that lie in several pieces.
Status writeFileAtomically(const std::string &path,
                           std::span<const std::string_view> pieces);

/// Fails if `writeFileAtomically` is sure to, so that a long run can be refused
/// before it starts.
Status checkWritable(const std::string &path);

} // namespace fusion

#endif // FUSION_SUPPORT_FILES_H
