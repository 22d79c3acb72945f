# Sources are found by folder. cpu/runtime/isa.h has the rule for those that are compiled once per
# instruction set.
function(find_sources variable)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

find_sources(core_sources core/*.cpp common/*.cpp)
find_sources(host_sources bindings/*.cpp cpu/*.cpp ops/*.cpp)
find_sources(avx2_sources cpu/*.avx2.cpp)
find_sources(avx512_sources cpu/*.avx512.cpp)
find_sources(cuda_sources bindings/cuda/*.cpp cuda/*.cpp cuda/*.cu)
list(REMOVE_ITEM host_sources ${avx2_sources} ${avx512_sources} ${cuda_sources})

add_library(pyops_core OBJECT ${core_sources})
target_include_directories(pyops_core PUBLIC .)

add_library(pyops SHARED ${host_sources})
target_include_directories(pyops PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(pyops PRIVATE pyops_core Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(pyops PRIVATE PYOPS_CUDA_BUILD="${PYOPS_CUDA_BUILD}")
# nodelete: the pool's threads and the fork handlers run this library's code until the process ends.
target_link_options(pyops PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:-z,nodelete")
if(NOT PYOPS_SANITIZE)
  target_link_options(pyops PRIVATE "LINKER:--no-undefined")
  # The library then loads beside an older libstdc++ than the compiler's, as conda's often is.
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-libstdc++ PYOPS_HAS_STATIC_LIBSTDCXX)
  if(PYOPS_HAS_STATIC_LIBSTDCXX)
    target_link_options(pyops PRIVATE -static-libstdc++)
  endif()
endif()
if(PYOPS_FUZZ)
  # The fuzzer follows the planners' branches. Following the kernels' too would only slow it.
  target_compile_options(pyops_core PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(pyops PRIVATE -fsanitize=fuzzer-no-link)
endif()

# A ramp rounds as NumPy's does only if its product is not fused with its sum.
set_source_files_properties(cpu/pad_computed/extension.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off)

# Without these gcc emits the power's independent chains one after another.
set_source_files_properties(cpu/lrn/stream.avx512.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

# Keep these calls in rising order: where two sets instantiate the same standard template, the
# linker takes the first.
function(add_cpu_kernels isa sources)
  add_library(pyops_${isa} OBJECT ${sources})
  target_include_directories(pyops_${isa} PRIVATE .)
  target_compile_definitions(pyops_${isa} PRIVATE PYOPS_ISA=${isa})
  # These let square roots and selections vectorise, and change no result.
  target_compile_options(pyops_${isa} PRIVATE -fno-math-errno -fno-trapping-math ${ARGN})
  target_link_libraries(pyops PRIVATE pyops_${isa})
endfunction()

add_cpu_kernels(baseline "${avx2_sources};${avx512_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  add_cpu_kernels(avx2 "${avx2_sources};${avx512_sources}" ${avx2})
  add_cpu_kernels(avx512 "${avx512_sources}" ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

if(PYOPS_HAS_CUDA)
  target_sources(pyops PRIVATE ${cuda_sources})
  target_compile_definitions(pyops PRIVATE PYOPS_HAS_CUDA)
  target_compile_options(pyops PRIVATE "${PYOPS_CUDA_OPTIONS}")
  target_include_directories(pyops SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endif()
