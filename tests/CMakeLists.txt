find_package(GTest REQUIRED)
find_package(CUDAToolkit QUIET)
find_path(HIP_HEADERS hip/hip_runtime_api.h HINTS /opt/rocm/include)
include(GoogleTest)
add_subdirectory(emulator)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heddle_tests ${sources})
target_link_libraries(heddle_tests PRIVATE heddle_harness GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_options(heddle_tests PRIVATE -O0)
target_compile_definitions(heddle_tests PRIVATE
  HEDDLE_PROGRAM="$<TARGET_FILE:heddle_program>" HEDDLE_ROOT="${PROJECT_SOURCE_DIR}")
target_include_directories(heddle_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} $<$<BOOL:${HIP_HEADERS}>:${HIP_HEADERS}>)
add_dependencies(heddle_tests heddle_program heddle_emulator)

set(environment "HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
function(heddle_add_tests prefix filter change)
  gtest_discover_tests(heddle_tests TEST_PREFIX "${prefix}" TEST_FILTER "${filter}" DISCOVERY_MODE PRE_TEST
    NO_PRETTY_VALUES PROPERTIES ENVIRONMENT "${environment}" ENVIRONMENT_MODIFICATION "${change}" TIMEOUT 300)
endfunction()

heddle_add_tests("" "-Emulator*:Rocm*:*Build*" "HEDDLE_TEST_PINS_PORTABLE=unset:")
heddle_add_tests("Compiled." "Rocm*:*Build*" "LD_LIBRARY_PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/compilers/lib")
# The GPU tests run twice more: with the portable kernel pinned, and on the emulator.
heddle_add_tests("Pinned." "*Gpu*" "HEDDLE_TEST_PINS_PORTABLE=set:1")
heddle_add_tests("Emulated." "*Gpu*:PortableVariant.*:Emulator*"
  "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/emulator")

add_test(NAME example.linear COMMAND linear)
add_test(NAME example.timing COMMAND timing)
add_test(NAME package COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(example.linear PROPERTIES PASS_REGULAR_EXPRESSION "y\\[0\\] = 128\n")
set_tests_properties(example.linear example.timing package PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
