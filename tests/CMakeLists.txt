find_package(GTest REQUIRED)
find_package(CUDAToolkit QUIET)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heddle_tests ${sources})
target_link_libraries(heddle_tests PRIVATE heddle_harness GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_options(heddle_tests PRIVATE -O0)
target_compile_definitions(heddle_tests PRIVATE
  HEDDLE_PROGRAM="$<TARGET_FILE:heddle_program>" HEDDLE_ROOT="${PROJECT_SOURCE_DIR}")
target_include_directories(heddle_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
add_dependencies(heddle_tests heddle_program)

set(environment "HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
gtest_discover_tests(heddle_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)

add_test(NAME example.linear COMMAND linear)
add_test(NAME example.timing COMMAND timing)
add_test(NAME package COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(example.linear PROPERTIES PASS_REGULAR_EXPRESSION "y\\[0\\] = 128\n")
set_tests_properties(example.linear example.timing package PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
