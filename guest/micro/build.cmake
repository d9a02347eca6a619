# The micro kernel: freestanding, and without vector registers so that a system call need not save
# the agent's. It is linked at a fixed address above 4 GiB, which takes position-independent code.
set(micro ${PROJECT_SOURCE_DIR}/guest/micro)

add_library(micro_flags INTERFACE)
target_link_libraries(micro_flags INTERFACE strict_warnings)
target_compile_definitions(micro_flags INTERFACE _GNU_SOURCE RVM_VERSION="${PROJECT_VERSION}")
target_compile_options(micro_flags INTERFACE
  -mgeneral-regs-only -fno-stack-protector -fcf-protection=none -U_FORTIFY_SOURCE
  -fno-asynchronous-unwind-tables -fno-strict-aliasing -ffunction-sections -Wframe-larger-than=9000)
target_link_options(micro_flags INTERFACE -nostdlib LINKER:--build-id=none,-z,noexecstack)

add_library(micro-vdso MODULE ${micro}/vdso/vdso_x86.c)
target_link_libraries(micro-vdso PRIVATE micro_flags)
target_link_options(micro-vdso PRIVATE
  -s -T ${micro}/vdso/vdso.ld LINKER:--hash-style=both,-soname,linux-vdso.so.1,--no-undefined)
set_target_properties(micro-vdso PROPERTIES PREFIX "" LINK_DEPENDS ${micro}/vdso/vdso.ld)
set(vdso ${PROJECT_BINARY_DIR}/micro-vdso.so)
set_source_files_properties(${micro}/x86/vdso_image.S PROPERTIES
  COMPILE_DEFINITIONS VDSO_FILE="${vdso}" OBJECT_DEPENDS ${vdso})

set_source_files_properties(${micro}/fs/cap_image.S PROPERTIES
  COMPILE_DEFINITIONS CAP_FILE="${rvm_cap}" OBJECT_DEPENDS ${rvm_cap})

file(GLOB_RECURSE micro_sources CONFIGURE_DEPENDS ${micro}/*.c ${micro}/*.S)
list(FILTER micro_sources EXCLUDE REGEX "/guest/micro/vdso/")
add_executable(rvm-micro ${micro_sources})
add_dependencies(rvm-micro micro-vdso cap-program)
target_compile_options(rvm-micro PRIVATE -fPIE)
# Or the compiler would turn the loop in a string function into a call to itself.
set_source_files_properties(${micro}/lib/string.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
target_link_options(rvm-micro PRIVATE
  -static -no-pie -T ${micro}/x86/kernel.ld LINKER:--gc-sections,--no-relax,--no-warn-rwx-segments)
target_link_libraries(rvm-micro PRIVATE micro_flags ${FDT} gcc)
set_target_properties(rvm-micro PROPERTIES LINK_DEPENDS ${micro}/x86/kernel.ld)
rvm_split_debug(rvm-micro)
