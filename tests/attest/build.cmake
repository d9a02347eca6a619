add_executable(sample-run tests/attest/sample_run/main.c)
target_link_libraries(sample-run PRIVATE attest_fixtures)
set_target_properties(sample-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

# The tests of syncing watch the real call, and can make it fail.
target_link_options(attest_witness_test PRIVATE LINKER:--wrap=fdatasync)
