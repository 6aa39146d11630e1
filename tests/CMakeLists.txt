find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka is missing: run 'make setup', or install libcmocka-dev")
endif()
include_directories(.)

# Never installed. Like the real one, it binds its own calls to itself.
file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/driver/*.c)
add_library(simulator SHARED ${simulator_sources})
target_link_libraries(simulator PRIVATE base)
target_link_options(simulator PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(simulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ../simulator)

add_library(simulated_nvml SHARED simulator/nvml.c)
set_target_properties(simulated_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                                                LIBRARY_OUTPUT_DIRECTORY ../simulator)

if(SIMULATED_PYTHON)
  add_subdirectory(simulator/pytorch)
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tools runtime simulator ${CMOCKA_LIBRARY})
  target_link_options(${name} PRIVATE -Wl,--as-needed)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

target_compile_definitions(test_doctor_host
                           PRIVATE MACHINES="${CMAKE_CURRENT_SOURCE_DIR}/integration/doctor/machines")

target_sources(test_record PRIVATE fuzz/record.c)
target_sources(test_pager_policy PRIVATE support/model_pager.c)

if(OVERSPILL_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_record fuzz/record.c)
  target_link_libraries(fuzz_record PRIVATE tools -fsanitize=fuzzer)
endif()

if(OVERSPILL_SANITIZE)
  return()
endif()

# Ordinary programs, which know nothing of Overspill; pytest runs them under it.
file(GLOB programs CONFIGURE_DEPENDS support/programs/*.c support/tools/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-builtin -D_FORTIFY_SOURCE=2)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../programs)
endforeach()

add_library(plugin MODULE support/libraries/plugin.c)
target_link_libraries(plugin PRIVATE ${CMAKE_DL_LIBS})
add_library(statics MODULE support/libraries/statics.c)
set_target_properties(plugin statics PROPERTIES LIBRARY_OUTPUT_DIRECTORY ../programs)
target_link_libraries(masks PRIVATE rt)
target_link_libraries(roads PRIVATE rt)
target_link_libraries(segments PRIVATE rt)
target_link_libraries(rings PRIVATE uring)

# The runtime, but for one wrong byte.
add_library(corrupting MODULE $<TARGET_OBJECTS:preload> support/libraries/corrupting_store.c)
target_link_libraries(corrupting PRIVATE $<TARGET_PROPERTY:preload,LINK_LIBRARIES>)
target_link_options(corrupting PRIVATE $<TARGET_PROPERTY:preload,LINK_OPTIONS> -Wl,--wrap=store_read)
set_target_properties(corrupting PROPERTIES LIBRARY_OUTPUT_DIRECTORY ../programs)

add_executable(linked integration/gpu/linked.c)
target_link_libraries(linked PRIVATE simulator Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(linked PROPERTIES RUNTIME_OUTPUT_DIRECTORY ../programs SKIP_BUILD_RPATH ON)
add_library(via MODULE integration/gpu/via.c)
add_library(stub MODULE integration/gpu/stub.c)
target_link_libraries(stub PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(via stub PROPERTIES LIBRARY_OUTPUT_DIRECTORY ../simulator)
# pytest links this one; the target is for the linters.
add_library(runtime_probe OBJECT integration/gpu/runtime_probe.c)
foreach(script driver.py scenarios.py)
  configure_file(integration/gpu/${script} ../simulator/${script} COPYONLY)
endforeach()
