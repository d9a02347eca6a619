# targets/NAME.c becomes tests/fuzz_NAME: a fuzzer under RVM_FUZZ, and otherwise a unit test.
# It is linked with the fixtures of each folder of tests/ that it includes from.
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/targets/*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} fixtures REGEX "^#include \"tests/[a-z]+/")
  list(TRANSFORM fixtures REPLACE "^#include \"tests/([a-z]+)/.*" "\\1_fixtures")

  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ${fixtures})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  if(RVM_FUZZ)
    target_sources(fuzz_${name} PRIVATE tests/fuzz/drivers/libfuzzer.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE tests/fuzz/drivers/replay.c)
    target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET="${name}")
    rvm_unit_test(fuzz/${name} fuzz_${name})
  endif()
endforeach()

target_link_options(fuzz_checkpoint PRIVATE LINKER:--wrap=mapping_of_sealed)

# Never built: it puts the source in compile_commands.json for the linter.
add_library(fuzz-driver OBJECT EXCLUDE_FROM_ALL tests/fuzz/drivers/libfuzzer.c)
target_link_libraries(fuzz-driver PRIVATE host_flags)

# See closed_stage.h.
target_link_libraries(fuzz_fixtures PUBLIC broker_fixtures)
foreach(name channel ninep)
  target_link_options(fuzz_${name} PRIVATE
    LINKER:--wrap=connect,--wrap=getaddrinfo,--wrap=posix_spawn,--wrap=posix_spawnp)
endforeach()

# See model_server.h.
target_link_options(fuzz_channel PRIVATE
  LINKER:--wrap=client_program_open,--wrap=client_program_order,--wrap=transfer_halt)
