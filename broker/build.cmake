add_executable(rvm-keeper broker/process/keeper/main.c)
target_link_libraries(rvm-keeper PRIVATE broker strict_warnings ${SECCOMP})
rvm_split_debug(rvm-keeper)

find_library(CURL curl REQUIRED)

# The archives are named as files, without what they depend on, so that no key code can be linked.
add_executable(rvm-http broker/http/program/main.c)
add_dependencies(rvm-http broker vmm support)
target_link_libraries(rvm-http PRIVATE host_flags strict_warnings
  $<TARGET_FILE:broker> $<TARGET_FILE:vmm> $<TARGET_FILE:support> ${CURL})
rvm_split_debug(rvm-http)

# A unit test looks for it beside itself, as rvm does.
if(RVM_TESTS)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  file(CREATE_LINK ../rvm-http ${PROJECT_BINARY_DIR}/tests/rvm-http SYMBOLIC)
endif()
