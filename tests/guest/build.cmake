# Each program in programs/ is built twice, statically: with glibc and with musl.
find_program(MUSL_GCC musl-gcc REQUIRED)
file(GLOB guest_programs CONFIGURE_DEPENDS tests/guest/programs/*.c)
file(GLOB guest_headers CONFIGURE_DEPENDS tests/guest/programs/*.h)
set(guest_root ${PROJECT_BINARY_DIR}/tests/guest-programs)
file(MAKE_DIRECTORY ${guest_root}/musl)

foreach(source ${guest_programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(guest_${name} ${source})
  target_compile_definitions(guest_${name} PRIVATE _GNU_SOURCE=)
  target_link_libraries(guest_${name} PRIVATE basic_warnings -static -s -pthread m)
  set_target_properties(guest_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${guest_root}/glibc)

  add_custom_command(OUTPUT ${guest_root}/musl/${name} DEPENDS ${source} ${guest_headers}
    COMMAND ${MUSL_GCC} -O1 -static -s -D_GNU_SOURCE= -I${PROJECT_SOURCE_DIR}
      -idirafter /usr/include -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
      -o ${guest_root}/musl/${name} ${source})
  list(APPEND musl_programs ${guest_root}/musl/${name})
endforeach()
add_custom_target(guest-programs ALL DEPENDS ${musl_programs})

find_program(GO go REQUIRED)
set(go_source ${PROJECT_SOURCE_DIR}/tests/guest/programs/runtime.go)
add_custom_command(OUTPUT ${guest_root}/runtime-go DEPENDS ${go_source}
  COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOCACHE=${PROJECT_BINARY_DIR}/go-cache
    ${GO} build -ldflags=-s -o ${guest_root}/runtime-go ${go_source})
add_custom_target(guest-go-program ALL DEPENDS ${guest_root}/runtime-go)
