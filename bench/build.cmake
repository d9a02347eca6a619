include(bench/launch/build.cmake)

add_executable(bench-gate bench/gate/main.c)
target_link_libraries(bench-gate PRIVATE cli strict_warnings)

add_executable(bench-pump bench/pump.c)
target_compile_definitions(bench-pump PRIVATE _GNU_SOURCE)
target_link_libraries(bench-pump PRIVATE strict_warnings -static)

add_executable(bench-spawn bench/spawn.c)
target_link_libraries(bench-spawn PRIVATE strict_warnings -static)

add_executable(bench-vm-life bench/vm_life.c)
target_link_libraries(bench-vm-life PRIVATE partition strict_warnings)

add_executable(bench-stop bench/stop.c)
target_link_libraries(bench-stop PRIVATE strict_warnings)
target_link_options(bench-stop PRIVATE
  -nostdlib -static -no-pie LINKER:-Ttext-segment=0x100000,-e,enter)

add_executable(bench-first-output bench/first_output.c)
target_link_libraries(bench-first-output PRIVATE support strict_warnings)

add_executable(bench-evidence bench/evidence/main.c)
target_link_libraries(bench-evidence PRIVATE cli strict_warnings)
