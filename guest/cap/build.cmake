# rvm-cap is part of each guest kernel's file, which every launch hashes. So it is built for size,
# and with musl.
find_program(MUSL_GCC musl-gcc REQUIRED)
file(GLOB cap_sources CONFIGURE_DEPENDS guest/cap/*.c)
file(GLOB cap_headers CONFIGURE_DEPENDS guest/cap/*.h guest/abi/*.h)
set(rvm_cap ${PROJECT_BINARY_DIR}/rvm-cap)
add_custom_command(OUTPUT ${rvm_cap} DEPENDS ${cap_sources} ${cap_headers} COMMAND_EXPAND_LISTS
  COMMAND ${MUSL_GCC} -std=gnu11 -Os -static -s -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}
    "$<TARGET_PROPERTY:strict_warnings,INTERFACE_COMPILE_OPTIONS>"
    -fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections
    -Wl,--gc-sections,--build-id=none,-z,noseparate-code,-z,norelro -o ${rvm_cap} ${cap_sources})
add_custom_target(cap-program DEPENDS ${rvm_cap})

# Never built: it puts the sources in compile_commands.json.
add_library(cap-sources OBJECT EXCLUDE_FROM_ALL ${cap_sources})
target_compile_definitions(cap-sources PRIVATE _GNU_SOURCE)
target_link_libraries(cap-sources PRIVATE strict_warnings)
