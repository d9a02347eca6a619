add_executable(bench-gate bench/gate/main.c)
target_link_libraries(bench-gate PRIVATE cli strict_warnings)
