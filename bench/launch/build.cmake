add_executable(bench-floor bench/launch/floor.c)
target_link_libraries(bench-floor PRIVATE strict_warnings -static)

add_library(bench-marks MODULE bench/launch/marks.c)
target_compile_definitions(bench-marks PRIVATE _GNU_SOURCE)
target_link_libraries(bench-marks PRIVATE strict_warnings)
