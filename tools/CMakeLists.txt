add_subdirectory(fusion-opt)
add_subdirectory(fusion-run)
add_subdirectory(fusion-translate)
