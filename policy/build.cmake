# Each packs/NAME.cedar becomes a PACK("NAME", "bytes") in a file that policy_set.c includes.
file(GLOB packs CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/packs/*.cedar)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${packs})

set(entries "")
foreach(pack ${packs})
  get_filename_component(name ${pack} NAME_WE)
  file(READ ${pack} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "PACK(\"${name}\", \"${bytes}\")\n")
endforeach()

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/policy/packs.inc CONTENT "${entries}")
target_include_directories(policy PRIVATE ${PROJECT_BINARY_DIR}/generated)
