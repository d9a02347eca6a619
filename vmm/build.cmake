add_executable(vmm-filter vmm/filter/main.c)
target_link_libraries(vmm-filter PRIVATE host_flags strict_warnings ${SECCOMP})
add_custom_command(OUTPUT jail_filter.c COMMAND vmm-filter jail_filter.c DEPENDS vmm-filter)
target_sources(vmm PRIVATE ${PROJECT_BINARY_DIR}/jail_filter.c)

# The archives are named as files, without what they depend on, so that no key code can be linked.
add_executable(rvm-vmm vmm/main.c)
add_dependencies(rvm-vmm vmm devices support)
target_link_libraries(rvm-vmm PRIVATE host_flags strict_warnings
  $<TARGET_FILE:vmm> $<TARGET_FILE:devices> $<TARGET_FILE:support> ${FDT})
if(NOT RVM_SANITIZE)
  target_link_libraries(rvm-vmm PRIVATE -static-pie)
endif()
rvm_split_debug(rvm-vmm)
