add_executable(vmm-filter vmm/filter/main.c vmm/filter/qemu.c)
target_link_libraries(vmm-filter PRIVATE host_flags strict_warnings ${SECCOMP})
add_custom_command(OUTPUT jail_filter.c COMMAND vmm-filter jail_filter.c DEPENDS vmm-filter)
target_sources(vmm PRIVATE ${PROJECT_BINARY_DIR}/jail_filter.c)

# The archives are named as files, without what they depend on, so that no key code can be linked.
function(rvm_jailed_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(${name} vmm devices support)
  target_link_libraries(${name} PRIVATE host_flags strict_warnings
    $<TARGET_FILE:vmm> $<TARGET_FILE:devices> $<TARGET_FILE:support> ${FDT})
  rvm_split_debug(${name})
endfunction()

# It shares the supervisor's C library: a copy of its own would be nine tenths of it.
rvm_jailed_program(rvm-vmm vmm/main.c)
rvm_jailed_program(rvm-qemu vmm/qemu/main.c vmm/qemu/firmware_x86.S)
if(NOT RVM_SANITIZE)
  target_link_libraries(rvm-qemu PRIVATE -static-pie)
endif()

# Optional: built where libvirt's headers are.
find_library(LIBVIRT virt)
if(LIBVIRT)
  add_executable(rvm-libvirt vmm/libvirt/main.c)
  target_link_libraries(rvm-libvirt PRIVATE host_flags strict_warnings ${LIBVIRT})
  rvm_split_debug(rvm-libvirt)
endif()
