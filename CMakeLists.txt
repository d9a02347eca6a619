cmake_minimum_required(VERSION 3.22)
project(rvm VERSION 0.1.0 LANGUAGES C ASM)

option(RVM_WERROR "Treat warnings as errors" OFF)
option(RVM_SANITIZE "Build the host code under ASan and UBSan" OFF)
option(RVM_FUZZ "With RVM_SANITIZE, RVM_TESTS and clang: build the fuzzers" OFF)
option(RVM_TESTS "Build the tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/embed.cmake)
include(cmake/flags.cmake)

# Static where Debian offers it: each shared library costs a launch about 0.1 ms.
find_library(SODIUM libsodium.a REQUIRED)
# Not along PATH, where a build folder of ours would offer its own libcrypto.a.
find_library(CRYPTO libcrypto.a REQUIRED NO_SYSTEM_ENVIRONMENT_PATH)
find_library(FDT libfdt.a REQUIRED)
find_library(SECCOMP libseccomp.a REQUIRED)
find_library(HTTP_PARSER libhttp_parser.a REQUIRED)
find_library(CJSON cjson REQUIRED)

# One library for each folder, lowest first. A folder's main.c is a program, not part of it.
function(rvm_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  if(NOT sources)
    set(sources ${PROJECT_SOURCE_DIR}/support/clock.c)
  endif()
  add_library(${folder} STATIC ${sources})
  target_link_libraries(${folder} PUBLIC host_flags ${ARGN} PRIVATE strict_warnings)
  include(${folder}/build.cmake OPTIONAL)
endfunction()

rvm_folder(support ${CJSON})
rvm_folder(crypto support ${SODIUM} ${CRYPTO})
rvm_folder(devices support)
rvm_folder(vmm devices crypto ${FDT} ${SECCOMP})
rvm_folder(rvf crypto)
rvm_folder(attest crypto)
rvm_folder(policy attest rvf)
rvm_folder(broker policy ${HTTP_PARSER})
rvm_folder(partition broker rvf vmm)
rvm_folder(supply partition)
rvm_folder(guard supply)
rvm_folder(cli guard)

# These spend no time in their own code, and each byte of rvm is hashed at a launch and stays mapped.
file(GLOB_RECURSE unhurried CONFIGURE_DEPENDS
  broker/mcp/*.c broker/peers/*.c broker/process/*.c partition/*.c supply/*.c guard/*.c cli/*.c)
if(NOT RVM_SANITIZE)
  set_property(SOURCE ${unhurried} APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
endif()

add_executable(rvm cli/main.c)
target_link_libraries(rvm PRIVATE cli strict_warnings)
# Linux maps a program 64 KiB at a time, so code that lies among a supervisor's stays in memory with
# it. A first pass over the archives, for `run` alone, lays that code side by side.
target_link_options(rvm PRIVATE LINKER:--undefined=verb_run,--undefined=sodium_init)
foreach(folder cli guard supply partition broker policy attest rvf vmm crypto support)
  target_link_options(rvm PRIVATE $<TARGET_FILE:${folder}>)
endforeach()
target_link_options(rvm PRIVATE ${SODIUM} ${CRYPTO} ${HTTP_PARSER} -lgcc)
add_dependencies(rvm rvm-fetch rvm-http)
rvm_split_debug(rvm)

include(guest/cap/build.cmake)
include(guest/micro/build.cmake OPTIONAL)
include(guest/linux/build.cmake)
include(bench/build.cmake OPTIONAL)
include(deploy/package/install.cmake)

if(RVM_TESTS)
  enable_testing()
  include(tests/build.cmake)
endif()
