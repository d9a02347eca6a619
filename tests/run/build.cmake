add_executable(run_misbehave tests/run/programs/misbehave.c)
target_link_libraries(run_misbehave PRIVATE basic_warnings -static)
set_target_properties(run_misbehave PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

add_executable(run_not_qemu tests/run/programs/not_qemu.c)
target_link_libraries(run_not_qemu PRIVATE basic_warnings)
set_target_properties(run_not_qemu PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
