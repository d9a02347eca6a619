add_executable(run_misbehave tests/run/programs/misbehave.c)
target_link_libraries(run_misbehave PRIVATE basic_warnings -static)
set_target_properties(run_misbehave PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
