foreach(tool host_cost read_bandwidth show_kernel simulated_peers sweep)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE heddle_harness)
endforeach()

add_library(contender MODULE contender.cpp)
target_link_libraries(contender PRIVATE heddle_harness)
