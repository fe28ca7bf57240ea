# One library stands in for HIP's runtime, hipRTC, rocBLAS and hipBLAS, under each of their names.

find_library(OPENBLAS openblas REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(borrowed core/system.cpp core/types.cpp cpu/worker.cpp harness/numbers.cpp)
list(TRANSFORM borrowed PREPEND "${PROJECT_SOURCE_DIR}/src/")
add_library(heddle_emulator SHARED ${sources} ${borrowed})
target_link_libraries(heddle_emulator PRIVATE heddle_internal ${OPENBLAS})
target_link_options(heddle_emulator PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_compile_definitions(heddle_emulator PRIVATE HEDDLE_CXX="${CMAKE_CXX_COMPILER}" HEDDLE_ROOT="${PROJECT_SOURCE_DIR}")
set_target_properties(heddle_emulator PROPERTIES CXX_VISIBILITY_PRESET default)
# Sanitizers and fortified jumps cannot follow the lanes from stack to stack.
set_source_files_properties(lanes.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all;-U_FORTIFY_SOURCE;-fcf-protection=none")

foreach(name amdhip64.so.7 hiprtc.so.6 hiprtc.so.7 rocblas.so.4 rocblas.so.5 hipblas.so.2 hipblas.so.3)
  file(CREATE_LINK libheddle_emulator.so "${CMAKE_CURRENT_BINARY_DIR}/lib${name}" SYMBOLIC)
endforeach()
