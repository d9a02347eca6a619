# The archive is named as a file, without what it depends on, so that no key code can be linked.
add_executable(rvm-fetch supply/registry/program/main.c)
add_dependencies(rvm-fetch support)
target_link_libraries(rvm-fetch PRIVATE host_flags strict_warnings $<TARGET_FILE:support> ${CURL})
rvm_split_debug(rvm-fetch)
