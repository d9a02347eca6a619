# tests/FOLDER/NAME_test.c is a cmocka program, linked with the other C files beside it.
# tests/FOLDER/NAME.bats drives the built rvm. tests/FOLDER/build.cmake adds what those need.

find_library(CMOCKA cmocka REQUIRED)
find_program(BATS bats REQUIRED)

set(test_environment
  RVM_SOURCE=${PROJECT_SOURCE_DIR}
  RVM_BUILD=${PROJECT_BINARY_DIR}
  RVM_TEST_DATA=${PROJECT_SOURCE_DIR}/../shared/data)

add_library(test_harness STATIC tests/harness.c)
target_link_libraries(test_harness PUBLIC cli basic_warnings ${CMOCKA})
add_dependencies(test_harness rvm-http)
target_compile_options(test_harness PUBLIC ${quick_to_compile})
add_custom_target(unit-tests)

# A broker seeks the keeper beside the running program, which here is a test.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
file(CREATE_LINK ../rvm-keeper ${PROJECT_BINARY_DIR}/tests/rvm-keeper SYMBOLIC)
add_dependencies(test_harness rvm-keeper)

function(rvm_unit_test name program)
  add_dependencies(unit-tests ${program})
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600 ENVIRONMENT "${test_environment}")
endfunction()

function(rvm_unit_tests folder)
  file(GLOB programs CONFIGURE_DEPENDS tests/${folder}/*_test.c)
  file(GLOB fixtures CONFIGURE_DEPENDS tests/${folder}/*.c)
  list(FILTER fixtures EXCLUDE REGEX "_test\\.c$")
  set(libraries test_harness)
  if(fixtures)
    add_library(${folder}_fixtures STATIC ${fixtures})
    target_link_libraries(${folder}_fixtures PUBLIC test_harness)
    set(libraries ${folder}_fixtures)
  endif()
  foreach(program ${programs})
    get_filename_component(name ${program} NAME_WE)
    add_executable(${folder}_${name} ${program})
    target_link_libraries(${folder}_${name} PRIVATE ${libraries})
    set_target_properties(${folder}_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    rvm_unit_test(${folder}/${name} ${folder}_${name})
  endforeach()
endfunction()

function(rvm_command_tests folder)
  file(GLOB suites CONFIGURE_DEPENDS tests/${folder}/*.bats)
  foreach(suite ${suites})
    get_filename_component(name ${suite} NAME)
    add_test(NAME ${folder}/${name} COMMAND ${BATS} --tap --print-output-on-failure ${suite})
    set_tests_properties(${folder}/${name} PROPERTIES
      LABELS command TIMEOUT 600 ENVIRONMENT "${test_environment}")
  endforeach()
endfunction()

file(GLOB entries RELATIVE ${PROJECT_SOURCE_DIR}/tests CONFIGURE_DEPENDS tests/*)
foreach(entry ${entries})
  if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/${entry})
    rvm_unit_tests(${entry})
    rvm_command_tests(${entry})
    include(tests/${entry}/build.cmake OPTIONAL)
  endif()
endforeach()
