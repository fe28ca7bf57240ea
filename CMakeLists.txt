cmake_minimum_required(VERSION 3.22)
project(heddle VERSION 0.1.0 LANGUAGES CXX)

option(HEDDLE_BUILD_PROGRAM "Build the heddle program" ${PROJECT_IS_TOP_LEVEL})
option(HEDDLE_BUILD_PYTHON "Build the Python package" OFF)
option(HEDDLE_BUILD_TESTS "Build the tests, examples and benchmarks" OFF)
set(HEDDLE_FMT fmt::fmt CACHE STRING "Or fmt::fmt-header-only, which needs no libfmt but compiles slowly")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(fmt 8 REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)

# What all of Heddle's own code is compiled with. Users see only include/.
add_library(heddle_internal INTERFACE)
target_include_directories(heddle_internal INTERFACE . include src)
target_compile_options(heddle_internal INTERFACE -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
# Otherwise g++ spends a tenth of its time collecting garbage.
target_compile_options(heddle_internal INTERFACE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
target_link_libraries(heddle_internal INTERFACE
  ${HEDDLE_FMT} Boost::headers OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})

# For the targets with many files.
set(common_headers <algorithm> <filesystem> <functional> <memory> <mutex> <string> <vector> <fmt/format.h>)

# Compiles the files that match the given patterns into `target`, behind `function`.
function(heddle_embed target function header)
  file(GLOB_RECURSE files RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${ARGN})
  set(output "${PROJECT_BINARY_DIR}/embedded/${target}.cpp")
  add_custom_command(OUTPUT "${output}" DEPENDS ${files} cmake/embed.cmake VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${files}" "-DHEADER=${header}"
      "-DFUNCTION=${function}" "-DOUTPUT=${output}" -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
  target_sources(${target} PRIVATE "${output}")
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(harness|cpu/simd)/[^/]*$")
add_library(heddle_objects OBJECT ${sources})
target_link_libraries(heddle_objects PRIVATE heddle_internal)
target_precompile_headers(heddle_objects PRIVATE ${common_headers})
heddle_embed(heddle_objects heddle::detail::kernel_files codegen/source.hpp kernels/*.hpp kernels/*.cuh)
set(objects $<TARGET_OBJECTS:heddle_objects>)

# With CMAKE_UNITY_BUILD, a folder's files are compiled together, so their private names must differ.
set_target_properties(heddle_objects PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(folder codegen core cpu gpu gpu/cuda gpu/hip ops parallel plan runtime vendor)
  file(GLOB files src/${folder}/*.cpp)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
endforeach()
# plan/ and codegen/ use the same names for each kernel.
foreach(kernel hopper portable)
  file(GLOB files src/plan/${kernel}*.cpp src/codegen/${kernel}.cpp)
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${kernel})
endforeach()

# The vector code, once for each instruction set. The oldest set is linked first, so that the copy
# of a shared inline function that the linker keeps runs everywhere.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(isas sse2 avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(isas neon)
else()
  message(FATAL_ERROR "Heddle needs x86-64 or AArch64, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags -mavx512bw -mavx512vl -mavx512dq -mfma)
foreach(isa IN LISTS isas)
  add_library(heddle_${isa} OBJECT src/cpu/simd/tile.cpp)
  target_link_libraries(heddle_${isa} PRIVATE heddle_internal)
  target_compile_definitions(heddle_${isa} PRIVATE HEDDLE_ISA=${isa})
  # It is always optimised, but with the sanitizers -O2 takes minutes.
  target_compile_options(heddle_${isa} PRIVATE $<IF:$<CONFIG:Debug>,-O1,-O2>
    -ffp-contract=fast -fno-math-errno ${${isa}_flags})
  list(APPEND objects $<TARGET_OBJECTS:heddle_${isa}>)
endforeach()

add_library(heddle SHARED ${objects})
add_library(heddle::heddle ALIAS heddle)
target_link_libraries(heddle PRIVATE $<BUILD_INTERFACE:heddle_internal>)
target_link_options(heddle PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map" "LINKER:-z,nodelete")
target_compile_features(heddle PUBLIC cxx_std_20)
target_include_directories(heddle PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(heddle PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/heddle")
write_basic_package_version_file(heddle-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS heddle EXPORT heddle-targets)
install(DIRECTORY include/heddle TYPE INCLUDE)
install(EXPORT heddle-targets NAMESPACE heddle:: DESTINATION "${package_folder}")
install(FILES cmake/heddle-config.cmake "${PROJECT_BINARY_DIR}/heddle-config-version.cmake" DESTINATION "${package_folder}")

if(HEDDLE_BUILD_PROGRAM OR HEDDLE_BUILD_TESTS)
  # The program and the tests reach inside the library, so they link its objects.
  file(GLOB harness_sources CONFIGURE_DEPENDS src/harness/*.cpp)
  add_library(heddle_harness STATIC ${harness_sources} ${objects})
  target_link_libraries(heddle_harness PUBLIC heddle_internal)
  target_precompile_headers(heddle_harness PRIVATE ${common_headers})
  # Unoptimised, as for the sanitizers, the reference would take most of the tests' time.
  set(reference buffer check interval numbers reference)
  list(TRANSFORM reference REPLACE ".+" "src/harness/\\0.cpp")
  set_source_files_properties(${reference} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  file(GLOB program_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(heddle_program ${program_sources})
  target_link_libraries(heddle_program PRIVATE heddle_harness CLI11::CLI11 nlohmann_json::nlohmann_json)
  target_compile_definitions(heddle_program PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")
  heddle_embed(heddle_program heddle::cli::suite_files cli/commands.hpp bench/shapes/cpu.csv bench/shapes/dense.csv)
  set_target_properties(heddle_program PROPERTIES OUTPUT_NAME heddle UNITY_BUILD OFF)
  install(TARGETS heddle_program)
endif()

if(HEDDLE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(HEDDLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
