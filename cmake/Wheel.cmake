# The install component Wheel: what a wheel has beside Core, so that it needs no
# package of the system's. A library that the build does not find is left out,
# and is then sought on the user's system.

set(wheel_only COMPONENT Wheel EXCLUDE_FROM_ALL)

install(FILES ${FUSION_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION include/dlpack ${wheel_only})

# A wheel cannot hold the links that -lFusion looks for, so these are linker scripts.
foreach(name libFusion.so libFusionRuntime.so)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/wheel/${name} CONTENT "INPUT(${name}.1)\n")
  install(FILES ${PROJECT_BINARY_DIR}/wheel/${name} DESTINATION lib ${wheel_only})
endforeach()

# bundle(<file>), under its soname.
function(bundle file)
  if(EXISTS "${file}")
    file(REAL_PATH ${file} file)
    cmake_path(GET file FILENAME name)
    string(REGEX MATCH "^.*\\.so(\\.[0-9]+)?" soname ${name})
    install(PROGRAMS ${file} DESTINATION lib/fusion RENAME ${soname} ${wheel_only})
  endif()
endfunction()

bundle("${FUSION_DNNL_LIBRARY}")
find_library(FUSION_GOMP_LIBRARY libgomp.so.1)
bundle("${FUSION_GOMP_LIBRARY}")

# pip installs scipy-openblas32 for the build, and puts its folder on the search path.
find_library(FUSION_WHEEL_OPENBLAS scipy_openblas PATH_SUFFIXES scipy_openblas32/lib)
bundle("${FUSION_WHEEL_OPENBLAS}")

# Their licences, and those of what is linked in or comes along with them.
if(FUSION_WHEEL_OPENBLAS)
  cmake_path(SET packages NORMALIZE ${FUSION_WHEEL_OPENBLAS}/../../..)
  file(GLOB notice ${packages}/scipy_openblas32-*/licenses/LICENSE.txt)
  install(FILES ${notice} DESTINATION licenses RENAME openblas ${wheel_only})
endif()
foreach(package libdlpack-dev libdnnl2 libdnnl3 libfmt-dev libgomp1 libmlir-22-dev libzstd1
                ocl-icd-libopencl1 zlib1g)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION licenses RENAME ${package}
    OPTIONAL ${wheel_only})
endforeach()
