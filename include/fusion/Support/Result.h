// Errors as values, for code that must not depend on LLVM.

#ifndef FUSION_SUPPORT_RESULT_H
#define FUSION_SUPPORT_RESULT_H

#include <fmt/format.h>

#include <cassert>
#include <concepts>
#include <optional>
#include <string>
#include <utility>

namespace fusion {

/// What went wrong, in words for the user.
struct Error {
  std::string message;
};

template <typename... Args>
Error makeError(fmt::format_string<Args...> format, Args &&...args) {
  return {fmt::format(format, std::forward<Args>(args)...)};
}

/// Success, which is the default and converts to true, or an error.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : failure(std::move(error)) {}

  explicit operator bool() const { return !failure; }
  const Error &error() const {
    assert(failure && "the status is a success");
    return *failure;
  }

private:
  std::optional<Error> failure;
};

/// A value, which converts to true, or an error.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : value(std::move(value)) {}
  template <std::convertible_to<T> U>
  Result(U &&value) : value(T(std::forward<U>(value))) {}
  Result(Error error) : failure(std::move(error)) {}

  explicit operator bool() const { return value.has_value(); }
  T &operator*() & { return *operator->(); }
  const T &operator*() const & { return *operator->(); }
  T &&operator*() && { return std::move(*operator->()); }
  T *operator->() {
    assert(value && "the result is an error");
    return &*value;
  }
  const T *operator->() const {
    assert(value && "the result is an error");
    return &*value;
  }
  const Error &error() const {
    assert(!value && "the result is a value");
    return failure;
  }

private:
  std::optional<T> value;
  Error failure;
};

} // namespace fusion

/// Returns the error of a `Status` or `Result` from the enclosing function.
#define FUSION_TRY(...)                                                        \
  do {                                                                         \
    if (const auto &fusionOutcome = (__VA_ARGS__); !fusionOutcome)             \
      return fusionOutcome.error();                                            \
  } while (false)

#endif // FUSION_SUPPORT_RESULT_H
