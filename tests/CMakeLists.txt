find_package(GTest REQUIRED)
find_package(CUDAToolkit QUIET)
find_path(HIP_HEADERS hip/hip_runtime_api.h HINTS /opt/rocm/include)
include(GoogleTest)
add_subdirectory(emulator)

set(HEDDLE_TEST_FILES "*_test.cpp" CACHE STRING "Patterns for the files of tests to build")
file(GLOB sources CONFIGURE_DEPENDS ${HEDDLE_TEST_FILES})
add_executable(heddle_tests ${sources} support.cpp variants.cpp)
target_link_libraries(heddle_tests PRIVATE heddle_harness GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_options(heddle_tests PRIVATE -O0)
target_precompile_headers(heddle_tests PRIVATE ${common_headers} <random> <gmock/gmock.h>)
target_compile_definitions(heddle_tests PRIVATE
  HEDDLE_PROGRAM="$<TARGET_FILE:heddle_program>" HEDDLE_ROOT="${PROJECT_SOURCE_DIR}")
target_include_directories(heddle_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} $<$<BOOL:${HIP_HEADERS}>:${HIP_HEADERS}>)
# The makers' headers, where they are installed, get these files to themselves.
set_source_files_properties(declarations_test.cpp hip_declarations_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(heddle_tests heddle_emulator)
if(sources MATCHES "program_test")
  add_dependencies(heddle_tests heddle_program)
endif()

set(environment "HEDDLE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
function(heddle_add_tests prefix filter change)
  if(prefix)
    list(PREPEND prefix TEST_PREFIX)
  endif()
  gtest_discover_tests(heddle_tests ${prefix} TEST_FILTER "${filter}" DISCOVERY_MODE PRE_TEST
    NO_PRETTY_VALUES PROPERTIES ENVIRONMENT "${environment}" ENVIRONMENT_MODIFICATION "${change}" TIMEOUT 300)
endfunction()

heddle_add_tests("" "-*Emulator*:Rocm*:*Build*" "HEDDLE_TEST_PINS_PORTABLE=unset:")
heddle_add_tests("Compiled." "Rocm*:*Build*" "LD_LIBRARY_PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/compilers/lib")
# The GPU tests run twice more: with the portable kernel pinned, and on the emulator.
heddle_add_tests("Pinned." "*Gpu*" "HEDDLE_TEST_PINS_PORTABLE=set:1")
heddle_add_tests("Emulated." "*Gpu*:PortableVariant.*:Emulator*"
  "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/emulator")
# All but the vendor's pass on the emulated Hopper too, but take ten minutes.
string(JOIN ":" sample HopperEmulator.* HopperStaging.* OnHopper.A* HopperVariant.*/?1 Epilogues.*/Gpu RandomEpilogue.*/Gpu0
  Chunks.Go*/Gpu Waits.AMissing*/Gpu Interactions.EachForm*/Gpu Fp8.*/Gpu Quantize.*/Gpu Random*/Gpu10 RandomEpilogue.*/Gpu4
  Grouped.*/Gpu RandomGroups.*/Gpu0 Parallel.Each*/Gpu Weights.*/Gpu SparseWeights.*/Gpu RandomWeights.*/Gpu0
  Reported.APlan*/Gpu)
heddle_add_tests("EmulatedHopper." "${sample}"
  "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/emulator/nvidia")

enable_language(C)
add_executable(te_test te_test.c)
set_target_properties(te_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(te_test PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(te_test PRIVATE heddle m)

function(heddle_add_program_test name output)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}" ENVIRONMENT "${environment}" TIMEOUT 300)
endfunction()

# Those with no output to match pass by their status.
heddle_add_program_test(example.linear "y\\[0\\] = 128\n" linear)
heddle_add_program_test(example.timing "" timing)
heddle_add_program_test(example.mlp "" mlp)
heddle_add_program_test(example.own_epilogue "amax = 38\n" own_epilogue)
heddle_add_program_test(example.hipblas_gemm "d = 16, 35\n" hipblas_gemm)
heddle_add_program_test(example.streaming "32768 right\n" streaming)
heddle_add_program_test(example.dlrm "256 right\n" dlrm)
heddle_add_program_test(example.fp8 "FP8 is 4% from f32\n" fp8)
heddle_add_program_test(example.weights "int4 is 12% from f32, in 13% of the memory\n" weights)
heddle_add_program_test(example.experts "each expert: 30 0 70\n" experts)
heddle_add_program_test(example.graph "x\\[0\\] = 14\n" graph)
if(CUDAToolkit_NVCC_EXECUTABLE)
  heddle_add_program_test(Compiled.example.graph "x\\[0\\] = 14\n" "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++20
    -arch=sm_80 -x cu "${PROJECT_SOURCE_DIR}/examples/graph.cpp" "-I${PROJECT_SOURCE_DIR}/include"
    "-L${PROJECT_BINARY_DIR}" "-L${CUDAToolkit_LIBRARY_DIR}" -lheddle -Xlinker "-rpath=${PROJECT_BINARY_DIR}" -o graph_with_kernel --run)
endif()
# scripts/fuzz builds this with clang.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL fuzz_parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE heddle_harness)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)

add_executable(nccl_ranks nccl_ranks.cpp)
target_link_libraries(nccl_ranks PRIVATE heddle_harness)
add_executable(emulated_tensor_parallel ../examples/tensor_parallel.cpp)
target_include_directories(emulated_tensor_parallel PRIVATE emulator)
target_link_libraries(emulated_tensor_parallel PRIVATE heddle heddle_emulator)
set(on_amd "${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/emulator")
set(on_hopper "${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/emulator/nvidia")
heddle_add_program_test(Nccl.ranks "" nccl_ranks 200)
heddle_add_program_test(Nccl.ranks_on_one_queue "" nccl_ranks 20)
set_tests_properties(Nccl.ranks_on_one_queue PROPERTIES ENVIRONMENT_MODIFICATION CUDA_DEVICE_MAX_CONNECTIONS=set:1)
set_tests_properties(Nccl.ranks Nccl.ranks_on_one_queue PROPERTIES SKIP_RETURN_CODE 77)
heddle_add_program_test(Emulated.Nccl.ranks "" ${on_amd} $<TARGET_FILE:nccl_ranks> 6)
heddle_add_program_test(EmulatedHopper.Nccl.ranks "" ${on_hopper} $<TARGET_FILE:nccl_ranks> 3)
heddle_add_program_test(Emulated.example.tensor_parallel "3 ranks are right\n" ${on_amd} $<TARGET_FILE:emulated_tensor_parallel> 3)
heddle_add_program_test(EmulatedHopper.simulated_peers "" ${on_hopper} $<TARGET_FILE:simulated_peers> 2 128)
heddle_add_program_test(package.te_from_c "" te_test)
heddle_add_program_test(package "" "${CMAKE_CURRENT_SOURCE_DIR}/package.sh" "${PROJECT_BINARY_DIR}")

if(HEDDLE_BUILD_PYTHON)
  # Further arguments set variables. pytest's status is 5 for a file that needs an absent framework.
  function(heddle_add_python_test name file)
    add_test(NAME ${name} COMMAND "${Python_EXECUTABLE}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/python/${file}")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5 TIMEOUT 600 ENVIRONMENT "${environment}"
      ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python;${ARGN}")
  endfunction()

  file(GLOB files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/python" CONFIGURE_DEPENDS python/test_*.py)
  foreach(file IN LISTS files)
    string(REGEX REPLACE "test_(.*).py" "python.\\1" name ${file})
    heddle_add_python_test(${name} ${file})
  endforeach()
  set(emulator "LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/emulator")
  heddle_add_python_test(Emulated.python test_libraries.py ${emulator} HEDDLE_TEST_EMULATED=set:hip:0)
  heddle_add_python_test(EmulatedHopper.python test_libraries.py ${emulator}/nvidia HEDDLE_TEST_EMULATED=set:cuda:0)
endif()

list(TRANSFORM isas REPLACE ".+" "$<TARGET_OBJECTS:heddle_\\0>" OUTPUT_VARIABLE vector_objects)
heddle_add_program_test(package.vector_code "" "${CMAKE_CURRENT_SOURCE_DIR}/vector_code.sh" ${vector_objects})
