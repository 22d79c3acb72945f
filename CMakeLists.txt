cmake_minimum_required(VERSION 3.26)
project(pyops VERSION 0.3.0 LANGUAGES C CXX)

option(PYOPS_TESTS "Build the tests that ctest runs" OFF)
option(PYOPS_WERROR "Treat compiler warnings as errors" OFF)
set(PYOPS_SANITIZE "" CACHE STRING "Sanitizers for the host code, as -fsanitize= takes them")
option(PYOPS_EVERY_GPU "Build for every GPU from sm_75 on, which needs nvcc 12.8" OFF)
option(PYOPS_FUZZ "Build the libFuzzer target, which needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
foreach(language CXX CUDA)
  set(CMAKE_${language}_STANDARD 17)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PYOPS_WERROR})

include(cmake/Cuda.cmake)
find_package(Threads REQUIRED)

add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>"
  # The kernels give gcc hints, and join conditions with | so that they do not branch.
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-unknown-pragmas;-Wno-bitwise-instead-of-logical>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")

if(PYOPS_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${PYOPS_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${PYOPS_SANITIZE})
endif()

add_subdirectory(native)

if(PYOPS_TESTS)
  enable_testing()
  add_subdirectory(tests/native)
endif()

include(cmake/Install.cmake)
