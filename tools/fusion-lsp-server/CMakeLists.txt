# Not a fusion_tool, since the wheel has no room for it.
add_executable(fusion-lsp-server FusionLspServer.cpp)
target_link_libraries(fusion-lsp-server PRIVATE FusionPublicMLIR fmt::fmt-header-only)
fusion_use_mlir(fusion-lsp-server)
