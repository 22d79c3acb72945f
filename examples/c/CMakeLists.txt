# cmake -S examples/c -B build/example -Dpyops_DIR="$(python -m pyops --cmake-dir)"
cmake_minimum_required(VERSION 3.26)
project(pad_example LANGUAGES C)

find_package(pyops 0.1 REQUIRED)
add_executable(pad_example pad.c)
target_link_libraries(pad_example PRIVATE pyops::pyops)

# pyops needs no toolkit; this program uses one only to allocate and copy.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(pad_example PRIVATE HAS_CUDA)
  target_link_libraries(pad_example PRIVATE CUDA::cudart)
endif()
