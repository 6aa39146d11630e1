find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka is missing: run 'make setup', or install libcmocka-dev")
endif()
include_directories(.)

# Never installed. Like the real one, it binds its own calls to itself.
file(GLOB simulator_sources CONFIGURE_DEPENDS cuda/simulator/*.c)
add_library(simulator SHARED ${simulator_sources})
target_link_libraries(simulator PRIVATE base)
target_link_options(simulator PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(simulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ../simulator)

add_library(simulated_nvml SHARED cuda/nvml.c)
set_target_properties(simulated_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                                                LIBRARY_OUTPUT_DIRECTORY ../simulator)

if(SIMULATED_PYTHON)
  add_subdirectory(cuda/pytorch)
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE cli offload simulator ${CMOCKA_LIBRARY})
  target_link_options(${name} PRIVATE -Wl,--as-needed)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

target_compile_definitions(test_doctor_host
                           PRIVATE MACHINES="${CMAKE_CURRENT_SOURCE_DIR}/doctor/machines")

target_sources(test_record PRIVATE fuzz/record.c)

if(OVERSPILL_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_record fuzz/record.c)
  target_link_libraries(fuzz_record PRIVATE cli -fsanitize=fuzzer)
endif()

if(OVERSPILL_SANITIZE)
  return()
endif()

# Ordinary programs, which know nothing of Overspill; pytest runs them under it.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c tools/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-builtin -D_FORTIFY_SOURCE=2)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../programs)
endforeach()

add_executable(linked cuda/linked.c)
target_link_libraries(linked PRIVATE simulator Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(linked PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../programs SKIP_BUILD_RPATH ON)
add_library(via MODULE cuda/via.c)
add_library(stub MODULE cuda/stub.c)
target_link_libraries(stub PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(via stub PROPERTIES LIBRARY_OUTPUT_DIRECTORY ../simulator)
add_library(runtime_probe OBJECT cuda/runtime_probe.c) # pytest links it; this is for the linters
foreach(script driver.py scenarios.py)
  configure_file(cuda/${script} ../simulator/${script} COPYONLY)
endforeach()
