# One tiny kernel for each entry point of guest/guest.c, as tests/guests/NAME.
add_library(vmm_guest OBJECT tests/vmm/guest/guest.c)
target_link_libraries(vmm_guest PRIVATE basic_warnings)
target_compile_options(vmm_guest PRIVATE
  -ffreestanding -fno-pie -mgeneral-regs-only -fno-stack-protector -fcf-protection=none)

foreach(name describe scribble panic triple_fault run_nowhere chatter idle misuse_device flood echo
    watch_clock)
  add_executable(vmm_guest_${name} $<TARGET_OBJECTS:vmm_guest>)
  target_link_options(vmm_guest_${name} PRIVATE
    -nostdlib -static -no-pie LINKER:-Ttext-segment=0x100000,-e,enter_${name})
  set_target_properties(vmm_guest_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tests/guests)
  add_dependencies(vmm_fixtures vmm_guest_${name})
endforeach()
add_dependencies(vmm_fixtures rvm-vmm rvm-qemu)
