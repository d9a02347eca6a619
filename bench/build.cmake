add_executable(bench-gate bench/gate/main.c)
target_link_libraries(bench-gate PRIVATE cli strict_warnings)

add_executable(bench-pump bench/pump.c)
target_compile_definitions(bench-pump PRIVATE _GNU_SOURCE)
target_link_libraries(bench-pump PRIVATE strict_warnings -static)
