# Few systems have a locale with a decimal comma, but most have its definition.
add_custom_target(FusionTestLocale)
set(FUSION_LOCALE_DIR ${CMAKE_CURRENT_BINARY_DIR}/locales)
if(EXISTS /usr/share/i18n/locales/fr_FR)
  set(locale ${FUSION_LOCALE_DIR}/fr_FR.UTF-8)
  file(MAKE_DIRECTORY ${FUSION_LOCALE_DIR})
  add_custom_command(OUTPUT ${locale}/LC_NUMERIC COMMAND localedef -i fr_FR -f UTF-8 ${locale})
  target_sources(FusionTestLocale PRIVATE ${locale}/LC_NUMERIC)
endif()

add_subdirectory(fuzz)
add_subdirectory(unit)

if(FUSION_BUILD_PYTHON)
  get_directory_property(FUSION_PACKAGE_PYTHON DIRECTORY ../python DEFINITION Python_EXECUTABLE)
endif()
list(JOIN FUSION_SANITIZER_LINK_OPTIONS " " link_flags)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

set(run_tests ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/run_tests.py
  ${FUSION_LIT} ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME fusion COMMAND ${run_tests})
add_custom_target(check-fusion COMMAND ${run_tests} USES_TERMINAL)
add_dependencies(check-fusion FusionTools FusionUnitTests
  FusionPlugin FusionPublicRuntime fusion-lsp-server)
if(FUSION_BUILD_PYTHON)
  add_dependencies(check-fusion FusionPython)
endif()
