# Without tpm2-tss, --tpm is refused; quotes are checked all the same.
find_library(TSS2_ESYS tss2-esys)
if(TSS2_ESYS)
  add_executable(rvm-tpm attest/tpm/program/main.c)
  target_link_libraries(rvm-tpm PRIVATE crypto strict_warnings ${TSS2_ESYS} tss2-mu tss2-rc
    tss2-tctildr)
  rvm_split_debug(rvm-tpm)
endif()
