# Without tpm2-tss, --tpm is refused; quotes are checked all the same.
find_library(TSS2_ESYS tss2-esys)
if(TSS2_ESYS)
  add_executable(rvm-tpm attest/tpm/program/main.c)
  target_link_libraries(rvm-tpm PRIVATE crypto strict_warnings ${TSS2_ESYS} tss2-mu tss2-rc
    tss2-tctildr)
  rvm_split_debug(rvm-tpm)
endif()

# librvm-verify takes what it needs from the same objects as rvm, so those must suit a shared
# library. Unlike rvm, it links its dependencies dynamically.
include(GNUInstallDirs)
foreach(part support crypto attest)
  get_target_property(part_sources ${part} SOURCES)
  set_source_files_properties(${part_sources} PROPERTIES COMPILE_OPTIONS "-fPIC;-fvisibility=hidden")
endforeach()
if(NOT RVM_SANITIZE)
  add_library(rvm-verify SHARED attest/library/main.c)
  add_dependencies(rvm-verify attest)
  set_target_properties(rvm-verify PROPERTIES VERSION 1.0.0 SOVERSION 1 C_VISIBILITY_PRESET hidden)
  # The host's flags, but for those that make a program.
  target_compile_definitions(rvm-verify PRIVATE
    $<TARGET_PROPERTY:host_flags,INTERFACE_COMPILE_DEFINITIONS>)
  target_compile_options(rvm-verify PRIVATE
    $<TARGET_PROPERTY:host_flags,INTERFACE_COMPILE_OPTIONS> -fPIC)
  target_link_libraries(rvm-verify PRIVATE strict_warnings $<TARGET_FILE:attest>
    $<TARGET_FILE:crypto> $<TARGET_FILE:support> ${CJSON} -lsodium -lcrypto)
  target_link_options(rvm-verify PRIVATE LINKER:--gc-sections,--no-undefined,-z,relro,-z,now)

  file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  configure_file(attest/library/rvm-verify.pc.in rvm-verify.pc @ONLY)
  install(TARGETS rvm-verify COMPONENT library)
  install(FILES attest/library/rvm-verify.h TYPE INCLUDE COMPONENT library)
  install(FILES ${PROJECT_BINARY_DIR}/rvm-verify.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT library)
endif()
