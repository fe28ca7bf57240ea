# Also a project of its own: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=WHERE_HEDDLE_IS_INSTALLED
cmake_minimum_required(VERSION 3.22)
project(heddle_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(heddle 0.1 REQUIRED)
endif()

foreach(example linear timing mlp own_epilogue hipblas_gemm graph streaming dlrm fp8 weights experts)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE heddle::heddle)
endforeach()

find_path(NCCL_HEADERS nccl.h)
find_library(NCCL_LIBRARY nccl)
find_package(CUDAToolkit QUIET)
if(NCCL_HEADERS AND NCCL_LIBRARY AND CUDAToolkit_FOUND)
  add_executable(tensor_parallel tensor_parallel.cpp)
  target_include_directories(tensor_parallel PRIVATE ${NCCL_HEADERS} ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(tensor_parallel PRIVATE heddle::heddle ${NCCL_LIBRARY})
endif()
