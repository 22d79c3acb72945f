# Decides whether to build the CUDA code, and for which GPUs.
# Sets PYOPS_HAS_CUDA, PYOPS_CUDA_OPTIONS for the targets with kernels, and PYOPS_CUDA_BUILD to a
# description for users.

include(${CMAKE_CURRENT_LIST_DIR}/Architectures.cmake)

if(DEFINED ENV{PYOPS_CUDA})
  set(PYOPS_CUDA "$ENV{PYOPS_CUDA}" CACHE STRING "" FORCE)
endif()
set(PYOPS_CUDA AUTO CACHE STRING "Build the CUDA code: AUTO, ON or OFF")
if(NOT PYOPS_CUDA MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "PYOPS_CUDA is '${PYOPS_CUDA}'; expected AUTO, ON or OFF")
endif()

set(PYOPS_HAS_CUDA OFF)
set(PYOPS_CUDA_BUILD "")
if(PYOPS_CUDA STREQUAL "OFF")
  return()
endif()

# check_language(CUDA) looks only on PATH, where many installations do not put nvcc.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(PYOPS_NVCC nvcc
    HINTS ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda /opt/cuda
    PATH_SUFFIXES bin)
  # The toolkit from PyPI, which build_backend.py asks for.
  if(NOT PYOPS_NVCC AND SKBUILD)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia.cu13 as c; print(*c.__path__, sep=';')"
      OUTPUT_VARIABLE from_pypi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_program(PYOPS_NVCC nvcc HINTS ${from_pypi} PATH_SUFFIXES bin)
  endif()
  if(PYOPS_NVCC MATCHES "^(.*/nvidia/cu13)/bin/nvcc$")
    string(APPEND CMAKE_CUDA_FLAGS " -L${CMAKE_MATCH_1}/lib")
  endif()
  if(NOT PYOPS_NVCC)
    find_program(PYOPS_NVIDIA_SMI nvidia-smi)
    if(PYOPS_CUDA STREQUAL "ON" OR PYOPS_NVIDIA_SMI)
      message(FATAL_ERROR "CUDA is wanted, or an NVIDIA driver is present, but nvcc was not found. "
        "Put it on PATH or set CUDA_HOME. pip fetches it by itself if the driver supports CUDA 13 "
        "and build isolation is on. PYOPS_CUDA=OFF builds for the CPU only")
    endif()
    message(WARNING "Neither nvcc nor an NVIDIA driver was found, so pyops is built for the CPU only")
    return()
  endif()
  set(CMAKE_CUDA_COMPILER "${PYOPS_NVCC}")
endif()

# "native" fails where there is no GPU, so the driver is asked instead.
if(PYOPS_EVERY_GPU)
  set(CMAKE_CUDA_ARCHITECTURES 80)
  set(from_one_ptx 80 90 100 120)
elseif(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${capabilities}")
  if(NOT failed AND present)
    string(REPLACE "." "" present "${present}")
    set(nvcc "${CMAKE_CUDA_COMPILER}")
    if(NOT nvcc)
      separate_arguments(nvcc UNIX_COMMAND "$ENV{CUDACXX}")
    endif()
    execute_process(COMMAND ${nvcc} --list-gpu-arch OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    choose_architectures(CMAKE_CUDA_ARCHITECTURES "${present}" "${known}")
  else()
    set(CMAKE_CUDA_ARCHITECTURES 80)
    set(from_one_ptx 80 90)
  endif()
endif()

enable_language(CUDA)
# Kernel arguments of more than 4 KiB, which the highest ranks need, came with 12.1.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.1)
  message(FATAL_ERROR "nvcc is ${CMAKE_CUDA_COMPILER_VERSION}; pyops needs 12.1 or later. "
    "Set PYOPS_CUDA=OFF to build for the CPU only")
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(PYOPS_HAS_CUDA ON)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
if(from_one_ptx)
  # Code for each of those, and the PTX for what came later. One PTX serves them all, which takes a
  # third less time to build than one each; CMake has no way to say so.
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  list(JOIN from_one_ptx ",sm_" codes)
  list(JOIN from_one_ptx " " architectures)
  set(flags "-gencode=arch=compute_80,code=[sm_${codes},compute_80]")
  if(PYOPS_EVERY_GPU)
    list(APPEND flags -gencode=arch=compute_75,code=sm_75 -Xfatbin=-compress-all)
    string(PREPEND architectures "75 ")
  endif()
  list(TRANSFORM flags REPLACE "^(.+)$" "$<$<COMPILE_LANGUAGE:CUDA>:\\1>" OUTPUT_VARIABLE PYOPS_CUDA_OPTIONS)
endif()
set(PYOPS_CUDA_BUILD "CUDA ${CMAKE_CUDA_COMPILER_VERSION}, architectures ${architectures}")
