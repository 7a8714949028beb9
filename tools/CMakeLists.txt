add_subdirectory(fusion-opt)
add_subdirectory(fusion-translate)
