add_library(pyops_core OBJECT
  core/array_layout.cpp
  core/boxes.cpp
  core/map_layout.cpp
  core/remap_layout.cpp
  core/status.cpp
  core/unpad_layout.cpp)
target_include_directories(pyops_core PUBLIC .)

add_library(pyops SHARED
  cpu/batch.cpp
  cpu/extension.cpp
  cpu/fold.cpp
  cpu/gather.cpp
  cpu/isa.cpp
  cpu/map.cpp
  cpu/median.cpp
  cpu/pool.cpp
  cpu/remap.cpp
  cpu/shuffle_program.cpp
  cpu/statistic.cpp
  cpu/streaming.cpp
  cpu/sweep.cpp
  cpu/unpad.cpp
  cpu/unpad_blocks.cpp
  cpu/window.cpp
  ops/computed_pad.cpp
  ops/dims.cpp
  ops/elementwise.cpp
  ops/index_sample.cpp
  ops/library.cpp
  ops/lrn.cpp
  ops/ndarrays.cpp
  ops/pad.cpp
  ops/pad_batch.cpp
  ops/pad_constant.cpp
  ops/pad_grad.cpp
  ops/plan.cpp
  ops/remap.cpp
  ops/typed_plan.cpp
  ops/where.cpp)
target_include_directories(pyops PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(pyops PRIVATE pyops_core Threads::Threads)
target_compile_definitions(pyops PRIVATE PYOPS_CUDA_BUILD="${PYOPS_CUDA_BUILD}")
# nodelete: the pool's threads and the fork handlers run this library's code until the process ends.
target_link_options(pyops PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:-z,nodelete")
if(NOT PYOPS_SANITIZE)
  target_link_options(pyops PRIVATE "LINKER:--no-undefined")
endif()
if(PYOPS_FUZZ)
  # The fuzzer follows the planners' branches. Following the kernels' too would only slow it.
  target_compile_options(pyops_core PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(pyops PRIVATE -fsanitize=fuzzer-no-link)
endif()

# The planners spend most of their compile time on the same headers and templates, so each folder's
# are compiled as one unit. Files that loop over cells stay apart, and keep their own inlining.
set_target_properties(pyops_core PROPERTIES UNITY_BUILD ON)
set_target_properties(pyops PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
get_target_property(planners pyops SOURCES)
list(FILTER planners EXCLUDE REGEX "^cpu/(extension|median|statistic|sweep)")
foreach(source IN LISTS planners)
  cmake_path(GET source PARENT_PATH folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# A ramp rounds as NumPy's does only if its product is not fused with its sum.
set_source_files_properties(cpu/extension.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Keep these calls in rising order: where two sets instantiate the same standard template, the
# linker takes the first.
function(add_cpu_kernels isa kernels)
  list(TRANSFORM kernels REPLACE ".+" "cpu/kernels/\\0.cpp")
  add_library(pyops_${isa} OBJECT ${kernels})
  target_include_directories(pyops_${isa} PRIVATE .)
  target_compile_definitions(pyops_${isa} PRIVATE PYOPS_ISA=${isa})
  # These let square roots and selections vectorise, and change no result.
  target_compile_options(pyops_${isa} PRIVATE -fno-math-errno -fno-trapping-math ${ARGN})
  target_link_libraries(pyops PRIVATE pyops_${isa})
endfunction()

# Without these gcc emits the power's independent chains one after another.
set_source_files_properties(cpu/kernels/window.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

set(kernels fold gather map remap statistic unpad unpad_blocks window)
add_cpu_kernels(baseline "${kernels}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  add_cpu_kernels(avx2 "${kernels}" ${avx2})
  add_cpu_kernels(avx512 "map;window" ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

if(PYOPS_HAS_CUDA)
  target_sources(pyops PRIVATE
    cuda/batch.cu
    cuda/copies.cpp
    cuda/dlpack.cpp
    cuda/extension.cu
    cuda/fold.cu
    cuda/fold_tiles.cpp
    cuda/gather.cu
    cuda/index_check.cpp
    cuda/map.cu
    cuda/median.cu
    cuda/memory.cpp
    cuda/remap.cpp
    cuda/remap_gather.cu
    cuda/remap_runs.cu
    cuda/remap_shuffles.cu
    cuda/remap_staged.cu
    cuda/runtime.cpp
    cuda/scatter.cu
    cuda/scatter_blocks.cu
    cuda/scatter_long.cu
    cuda/statistic.cu
    cuda/streams.cpp
    cuda/unpad.cu
    cuda/unpad_batch.cu
    cuda/unpad_blocks.cu
    cuda/unpad_rows.cu
    cuda/unpad_staged.cu
    cuda/unpad_sums.cu
    cuda/window.cu
    cuda/window_rows.cu
    cuda/window_strips.cu)
  target_compile_definitions(pyops PRIVATE PYOPS_HAS_CUDA)
  target_compile_options(pyops PRIVATE "${PYOPS_CUDA_OPTIONS}")
  target_include_directories(pyops SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endif()
