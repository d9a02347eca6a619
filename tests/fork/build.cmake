add_executable(fork_puppet tests/fork/programs/puppet.c)
target_link_libraries(fork_puppet PRIVATE basic_warnings -static -pthread)
target_compile_definitions(fork_puppet PRIVATE _GNU_SOURCE)
set_target_properties(fork_puppet PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
