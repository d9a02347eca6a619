add_executable(rvf_stock tests/rvf/stock/main.c)
target_link_libraries(rvf_stock PRIVATE rvf_fixtures)
set_target_properties(rvf_stock PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

add_executable(rvf_describe tests/rvf/programs/describe.c)
target_link_libraries(rvf_describe PRIVATE basic_warnings -static -s)
set_target_properties(rvf_describe PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
