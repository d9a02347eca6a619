# The names of the x86-64 system calls, from the kernel's own header, as array initialisers.
find_file(SYSCALL_HEADER asm/unistd_64.h REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${SYSCALL_HEADER})
file(STRINGS ${SYSCALL_HEADER} calls REGEX "^#define __NR_[a-z0-9_]+ [0-9]+$")
list(TRANSFORM calls REPLACE "^#define __NR_([a-z0-9_]+) ([0-9]+)$" "[\\2] = \"\\1\",")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT generated/syscall_names_x86.inc CONTENT "${calls}\n")
target_include_directories(partition PRIVATE ${PROJECT_BINARY_DIR}/generated)
