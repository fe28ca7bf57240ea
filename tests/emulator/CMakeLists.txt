# One library stands in for HIP's runtime, hipRTC, rocBLAS, hipBLAS and RCCL, under each of their names.
# In the folder nvidia/ it stands in for CUDA's driver, NVRTC and NCCL instead.

find_library(OPENBLAS openblas REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(borrowed core/system.cpp core/types.cpp cpu/tape.cpp cpu/worker.cpp harness/numbers.cpp)
list(TRANSFORM borrowed PREPEND "${PROJECT_SOURCE_DIR}/src/")
add_library(heddle_emulator SHARED ${sources} ${borrowed})
target_link_libraries(heddle_emulator PRIVATE heddle_internal ${OPENBLAS})
target_link_options(heddle_emulator PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_compile_definitions(heddle_emulator PRIVATE HEDDLE_CXX="${CMAKE_CXX_COMPILER}" HEDDLE_ROOT="${PROJECT_SOURCE_DIR}")
target_compile_options(heddle_emulator PRIVATE -fno-strict-aliasing -fno-semantic-interposition)
target_precompile_headers(heddle_emulator PRIVATE ${common_headers})
set_target_properties(heddle_emulator PROPERTIES CXX_VISIBILITY_PRESET default)
# Sanitizers and fortified jumps cannot follow the lanes from stack to stack.
set_source_files_properties(fibers.cpp amd/waves.cpp nvidia/matrices.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-O3;-fno-sanitize=all;-U_FORTIFY_SOURCE;-fcf-protection=none")

# The functions that the makers have in common, from Heddle's own tables.
foreach(table functions rtc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/gpu/${table}.hpp")
  file(READ "${PROJECT_SOURCE_DIR}/src/gpu/${table}.hpp" text)
  string(REGEX MATCHALL "(cu|nvrtc)[A-Za-z0-9_]+, hip[A-Za-z0-9_]+" pairs "${text}")
  list(FILTER pairs EXCLUDE REGEX cuDeviceGetCount)
  list(TRANSFORM pairs REPLACE "(.+), " "LINKER:--defsym=\\1=")
  target_link_options(heddle_emulator PRIVATE ${pairs})
endforeach()

foreach(name amdhip64.so.7 hiprtc.so.6 hiprtc.so.7 rocblas.so.4 rocblas.so.5 hipblas.so.2 hipblas.so.3 rccl.so.1)
  file(CREATE_LINK libheddle_emulator.so "${CMAKE_CURRENT_BINARY_DIR}/lib${name}" SYMBOLIC)
endforeach()
# It has none of cuBLASLt's functions, and keeps the real one from meeting this driver.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/nvidia")
foreach(name heddle_emulator.so cuda.so.1 nvrtc.so.13 cublasLt.so.13 nccl.so.2)
  file(CREATE_LINK ../libheddle_emulator.so "${CMAKE_CURRENT_BINARY_DIR}/nvidia/lib${name}" SYMBOLIC)
endforeach()
