# No path of the build machine enters a binary, so its measurement depends on the source alone.
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -ffile-prefix-map=${PROJECT_BINARY_DIR}=build)
include_directories(${PROJECT_SOURCE_DIR})

add_library(basic_warnings INTERFACE)
target_compile_options(basic_warnings INTERFACE -Wall -Wextra $<$<BOOL:${RVM_WERROR}>:-Werror>)

# The type check on the source. Tests get the basic warnings only.
add_library(strict_warnings INTERFACE)
target_link_libraries(strict_warnings INTERFACE basic_warnings)
target_compile_options(strict_warnings INTERFACE
  -Wconversion -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wundef)

set(quick_to_compile -Og -g1)

add_library(host_flags INTERFACE)
target_compile_definitions(host_flags INTERFACE _GNU_SOURCE RVM_VERSION="${PROJECT_VERSION}")
target_compile_options(host_flags INTERFACE
  -fPIE -pthread -fstack-protector-strong -fstack-clash-protection
  -ffunction-sections -fdata-sections)
target_link_options(host_flags INTERFACE
  -pie -pthread LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)

if(RVM_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(host_flags INTERFACE ${sanitizers} ${quick_to_compile})
  target_link_options(host_flags INTERFACE ${sanitizers})
  if(RVM_FUZZ)
    # Warnings are the business of GCC's build and the linter.
    target_compile_options(host_flags INTERFACE -fsanitize=fuzzer-no-link -w)
  endif()
else()
  target_compile_definitions(host_flags INTERFACE $<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
  # A launch hashes our binaries. Nothing in them unwinds a stack, and a debugger reads NAME.debug.
  target_compile_options(host_flags INTERFACE -fno-asynchronous-unwind-tables)
  # A supervisor's strings stay beside its other constants, not in the tail of another verb's.
  target_compile_options(host_flags INTERFACE -fno-merge-constants)
  include(CheckLinkerFlag)
  check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs RVM_PACKS_RELOCATIONS)
  if(RVM_PACKS_RELOCATIONS)
    target_link_options(host_flags INTERFACE LINKER:-z,pack-relative-relocs)
  endif()
endif()

# A launch hashes each of our binaries, so debugging information stands beside them, in NAME.debug.
function(rvm_split_debug target)
  set(file $<TARGET_FILE:${target}>)
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${file} ${file}.debug
    COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=${file}.debug ${file})
endfunction()
