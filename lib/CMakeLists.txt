# From the ground up: a folder includes only those in earlier paragraphs.
add_subdirectory(Support)

add_subdirectory(Simulator)

add_subdirectory(Analysis)
add_subdirectory(Autodiff)

add_subdirectory(Reference)

add_subdirectory(Runtime)
add_subdirectory(TensorFiles)

add_subdirectory(Jit)
add_subdirectory(Codegen)
add_subdirectory(Transforms)

add_subdirectory(Compiler)

add_subdirectory(CAPI)
