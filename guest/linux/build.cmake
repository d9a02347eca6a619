# The Linux guest's initramfs: init and rvm-cap. Its kernel takes minutes, and is build-kernel's job.
file(GLOB_RECURSE init_sources CONFIGURE_DEPENDS guest/linux/*.c)
set(init_borrowed guest/micro/ipc/names.c
  support/base.c support/buffer.c support/clock.c support/error.c support/loop.c)

# musl has none of the kernel's headers, so those are sought after its own.
execute_process(COMMAND ${MUSL_GCC} -E -M -include stdio.h -x c /dev/null OUTPUT_VARIABLE musl_stdio)
string(REGEX MATCH "([^ \n]+)/stdio\\.h" musl_stdio "${musl_stdio}")
add_library(init-objects OBJECT ${init_sources} ${init_borrowed})
target_compile_definitions(init-objects PRIVATE _GNU_SOURCE)
target_link_libraries(init-objects PRIVATE strict_warnings)
target_compile_options(init-objects PRIVATE -nostdinc "SHELL:-isystem ${CMAKE_MATCH_1}"
  "SHELL:-idirafter /usr/include" "SHELL:-idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}"
  -Os -g0 -fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections)

# With these modes, times and numbers, the archive depends on the two programs alone.
find_program(CPIO cpio REQUIRED)
set(initramfs ${PROJECT_BINARY_DIR}/rvm-initramfs)
set(initramfs_files ${PROJECT_BINARY_DIR}/initramfs)
set(initramfs_names init rvm-cap dev/console)
file(MAKE_DIRECTORY ${initramfs_files}/dev)
add_custom_command(OUTPUT ${initramfs} COMMAND_EXPAND_LISTS VERBATIM
  DEPENDS init-objects $<TARGET_OBJECTS:init-objects> cap-program ${rvm_cap}
  COMMAND ${MUSL_GCC} -static -s -Wl,--gc-sections,--build-id=none -o ${initramfs_files}/init
    $<TARGET_OBJECTS:init-objects>
  COMMAND cp ${rvm_cap} ${initramfs_files}
  COMMAND cd ${initramfs_files}
  COMMAND touch --date=@0 ${initramfs_names}
  COMMAND chmod 755 ${initramfs_names}
  COMMAND printf "%s\\n" ${initramfs_names} |
    ${CPIO} --create --quiet --format=newc --reproducible --owner=0:0 -O ${initramfs})
add_custom_target(rvm-initramfs-archive ALL DEPENDS ${initramfs})
