add_executable(jail_false_vmm tests/jail/programs/false_vmm.c tests/jail/programs/false_link.c)
target_link_libraries(jail_false_vmm PRIVATE vmm basic_warnings)
set_target_properties(jail_false_vmm PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
