add_executable(sample-run tests/attest/sample_run/main.c)
target_link_libraries(sample-run PRIVATE attest_fixtures)
set_target_properties(sample-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

# The tests of syncing watch the real call, and can make it fail.
target_link_options(attest_witness_test PRIVATE LINKER:--wrap=fdatasync)

# An outside verifier of the host's log, from Debian's Go and its copy of golang.org/x/mod.
find_program(GO go)
set(debian_go_path /usr/share/gocode)
if(GO AND EXISTS ${debian_go_path}/src/golang.org/x/mod/sumdb)
  set(source ${PROJECT_SOURCE_DIR}/tests/peers/check_log.go)
  add_custom_command(OUTPUT tests/check_log DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E env GO111MODULE=off GOPATH=${debian_go_path} CGO_ENABLED=0
      ${GO} build -o tests/check_log ${source})
  add_custom_target(log-checker ALL DEPENDS ${PROJECT_BINARY_DIR}/tests/check_log)
endif()

# Never built here: it puts the source in compile_commands.json. A test builds it as a user would.
add_library(library-user OBJECT EXCLUDE_FROM_ALL tests/attest/service/main.c)
target_include_directories(library-user PRIVATE attest/library)
