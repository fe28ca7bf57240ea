find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

add_compile_definitions(NDEBUG)  # Or nanobind checks for the GIL at each count of a reference.

# Like the program, the module reaches inside the library, so it links its objects.
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(heddle_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_sources(heddle_python PRIVATE ${objects})
target_link_libraries(heddle_python PRIVATE heddle_internal)
target_link_options(heddle_python PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_compile_definitions(heddle_python PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")

# With links to the sources and the program, this folder is the package, and needs no installing.
set(package "${CMAKE_CURRENT_BINARY_DIR}/heddle")
set_target_properties(heddle_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" UNITY_BUILD_BATCH_SIZE 0)
file(GLOB files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/heddle" CONFIGURE_DEPENDS heddle/*.py* heddle/torch)
file(MAKE_DIRECTORY "${package}")
foreach(file IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/heddle/${file}" "${package}/${file}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${PROJECT_BINARY_DIR}/heddle" "${package}/heddle" SYMBOLIC)

# In a wheel, libraries are looked for where NVIDIA's wheels and PyTorch put them, and last among
# the copies that it brings. PyTorch's OpenMP comes before Heddle's, since the two share one.
if(SKBUILD)
  set_target_properties(heddle_python heddle_program PROPERTIES INSTALL_RPATH
    "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cuda_nvrtc/lib;$ORIGIN/../nvidia/cublas/lib;$ORIGIN/../torch/lib;$ORIGIN/lib")
  # Only this older kind of path also leads NVRTC to its second file.
  target_link_options(heddle_program PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS heddle_python heddle_program RUNTIME_DEPENDENCY_SET needs DESTINATION heddle COMPONENT wheel)
  install(RUNTIME_DEPENDENCY_SET needs DESTINATION heddle/lib COMPONENT wheel
    PRE_INCLUDE_REGEXES "^lib(fmt|gomp)" PRE_EXCLUDE_REGEXES ".")
endif()
