# What `cmake --install` installs, and so what the .deb and the tarball hold. No file names the
# prefix, so the tree can be moved.
set(private lib/rvm-kvm) # rvm finds its other programs in its own folder
set(shared share/rvm-kvm)
set(documents share/doc/rvm-kvm)

# Ruby's version manager is called rvm too, so there is a second name.
file(CREATE_LINK rvm ${PROJECT_BINARY_DIR}/rvm-kvm SYMBOLIC)

foreach(program rvm rvm-vmm rvm-http rvm-keeper rvm-qemu rvm-fetch rvm-libvirt rvm-tpm)
  if(TARGET ${program})
    install(PROGRAMS $<TARGET_FILE:${program}> DESTINATION ${private})
  endif()
endforeach()
install(FILES $<TARGET_FILE:rvm-micro> ${initramfs} DESTINATION ${private})
install(FILES ${PROJECT_BINARY_DIR}/rvm-linux DESTINATION ${private} OPTIONAL)

install(PROGRAMS scripts/demo DESTINATION ${shared})
install(FILES scripts/backend.bash DESTINATION ${shared})
install(DIRECTORY images/examples deploy/kubernetes DESTINATION ${shared} OPTIONAL
  USE_SOURCE_PERMISSIONS PATTERN node_modules EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES deploy/systemd/rvm@.service DESTINATION lib/systemd/system)

install(FILES README.md SECURITY.md LICENSE deploy/package/copyright DESTINATION ${documents})
install(DIRECTORY docs DESTINATION ${documents} PATTERN *.md EXCLUDE) # `derive` makes the pages
install(FILES guest/linux/kernel.config guest/linux/kernel.patch guest/linux/build-kernel
  DESTINATION ${documents}/linux)

# partition/roots.c keeps each of these from being changed through a grant.
set(shipped "")
foreach(path ${private} ${private}/bases/busybox.rvf bin/rvm bin/rvm-kvm ${shared} ${documents}
    share/man/man1 share/bash-completion/completions/rvm share/bash-completion/completions/rvm-kvm
    share/zsh/site-functions/_rvm-kvm share/zsh/vendor-completions/_rvm-kvm
    lib/systemd/system/rvm@.service ${CMAKE_INSTALL_INCLUDEDIR}/rvm-verify.h
    ${CMAKE_INSTALL_LIBDIR}/librvm-verify.so ${CMAKE_INSTALL_LIBDIR}/pkgconfig/rvm-verify.pc)
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${private})
  string(APPEND shipped "${path}\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped CONTENT "${shipped}")
install(FILES ${PROJECT_BINARY_DIR}/generated/shipped DESTINATION ${private})

# The rest is made by the programs that were built. It passes through a scratch folder, and
# is installed a file at a time, so that install_manifest.txt lists it and no folder's mode changes.
install(CODE "set(derive \"${CMAKE_CURRENT_LIST_DIR}/derive\" \"${PROJECT_BINARY_DIR}\")")
install(CODE [[
  execute_process(COMMAND mktemp --directory OUTPUT_VARIABLE derived
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${derive} ${derived} RESULT_VARIABLE failed)
  file(GLOB_RECURSE files RELATIVE ${derived} ${derived}/*)
  foreach(file ${files})
    get_filename_component(folder ${file} DIRECTORY)
    file(INSTALL ${derived}/${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/${folder})
  endforeach()
  file(REMOVE_RECURSE ${derived})
  if(failed)
    message(FATAL_ERROR "rvm is not fully installed")
  endif()
]])
