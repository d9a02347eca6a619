add_library(faults_shim MODULE tests/faults/programs/shim.c)
target_compile_definitions(faults_shim PRIVATE _GNU_SOURCE)
target_link_libraries(faults_shim PRIVATE basic_warnings)
set_target_properties(faults_shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tests)
