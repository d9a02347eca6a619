add_executable(rvm-keeper broker/process/keeper/main.c)
target_link_libraries(rvm-keeper PRIVATE broker strict_warnings ${SECCOMP})
rvm_split_debug(rvm-keeper)
