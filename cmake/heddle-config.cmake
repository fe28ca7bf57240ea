include("${CMAKE_CURRENT_LIST_DIR}/heddle-targets.cmake")
