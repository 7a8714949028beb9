# What `cmake --install` puts in a prefix, which may then be moved.

include(CMakePackageConfigHelpers)

# The component Core is what the wheel has too. It needs no MLIR of the system's.

set(core_programs fusion-opt fusion-run fusion-translate)
set(c_libraries FusionPublicC FusionPublicRuntime)
set(mlir_users fusion-lsp-server FusionPlugin FusionPublicMLIR)
# A search path that installing must rewrite is padded with empty entries, which
# stand for the current folder. So the build has the prefix's layout and path.
set_target_properties(${core_programs} ${c_libraries} FusionSimulator ${mlir_users} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/../lib")
set_property(TARGET ${mlir_users} APPEND PROPERTY INSTALL_RPATH ${LLVM_LIBRARY_DIR})

install(TARGETS ${core_programs} FusionSimulator
  RUNTIME DESTINATION bin COMPONENT Core LIBRARY DESTINATION lib COMPONENT Core)
install(TARGETS ${c_libraries} EXPORT FusionTargets
  LIBRARY DESTINATION lib COMPONENT Core NAMELINK_COMPONENT Unspecified
  INCLUDES DESTINATION include)
install(TARGETS fusion-lsp-server FusionPlugin RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(TARGETS FusionPublicMLIR EXPORT FusionMLIRTargets
  LIBRARY DESTINATION lib INCLUDES DESTINATION include include/fusion/internal)

# A toolkit that ./dev fetched goes when the checkout does.
if(FUSION_CUDA_IS_IN_CHECKOUT)
  file(GLOB nvrtc ${FUSION_CUDA_LIBRARY_DIR}/libnvrtc.so.* ${FUSION_CUDA_LIBRARY_DIR}/libnvrtc-builtins.so.*)
  install(FILES ${nvrtc} DESTINATION lib)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  file(GLOB libraries RELATIVE ${FUSION_CUDA_LIBRARY_DIR} ${FUSION_CUDA_LIBRARY_DIR}/*.so.*)
  foreach(library IN LISTS libraries)
    file(CREATE_LINK ${FUSION_CUDA_LIBRARY_DIR}/${library}
      ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library} SYMBOLIC)
  endforeach()
endif()

install(DIRECTORY include/fusion-c DESTINATION include COMPONENT Core)
install(FILES include/fusion/Fusion.h DESTINATION include/fusion)
install(FILES dialects/Interfaces.td DESTINATION include/fusion/Dialect)
install(FILES include/fusion/Autodiff/Interfaces.td DESTINATION include/fusion/Autodiff)

# What Fusion.h includes.
foreach(header
    Autodiff/Interfaces.h.inc Autodiff/Pullback.h Compiler/Registration.h
    Dialect/Attributes.h.inc Dialect/Dialect.h.inc Dialect/DotAxes.h Dialect/Enums.h.inc Dialect/ExprBuilder.h
    Dialect/IndexExpr.h Dialect/Interfaces.h.inc Dialect/Ops.h Dialect/Ops.h.inc Dialect/Shapes.h
    Runtime/Problems.h Support/ElementType.h Support/NumberFormats.h Support/Size.h)
  set(root ${PROJECT_SOURCE_DIR})
  if(header MATCHES "inc$")
    set(root ${PROJECT_BINARY_DIR})
  endif()
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${root}/include/fusion/${header} DESTINATION include/fusion/internal/fusion/${folder})
endforeach()

install(EXPORT FusionTargets NAMESPACE Fusion:: DESTINATION lib/cmake/Fusion COMPONENT Core)
install(EXPORT FusionMLIRTargets NAMESPACE Fusion:: DESTINATION lib/cmake/Fusion)
configure_file(cmake/FusionConfig.cmake.in package/FusionConfig.cmake @ONLY)
write_basic_package_version_file(package/FusionConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/Fusion COMPONENT Core)

install(FILES LICENSE DESTINATION share/doc/fusion)
