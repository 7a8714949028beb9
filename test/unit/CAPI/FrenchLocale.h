// A host's locale with a decimal comma, and spaces between groups of digits.

#ifndef FUSION_TEST_UNIT_CAPI_FRENCHLOCALE_H
#define FUSION_TEST_UNIT_CAPI_FRENCHLOCALE_H

#include <gtest/gtest.h>

#include <clocale>
#include <filesystem>
#include <locale>

/// The locale of both C and C++ while it lives.
struct FrenchLocale {
  static bool isBuilt() { return std::filesystem::exists(LOCALE_FOLDER); }

  FrenchLocale() {
    setenv("LOCPATH", LOCALE_FOLDER, /*replace=*/1);
    std::locale::global(std::locale("fr_FR.UTF-8"));
    EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  }
  FrenchLocale(const FrenchLocale &) = delete;
  ~FrenchLocale() { std::locale::global(std::locale::classic()); }
};

#endif // FUSION_TEST_UNIT_CAPI_FRENCHLOCALE_H
