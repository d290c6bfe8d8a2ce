# Without libFuzzer they are only there to be linted.
add_custom_target(fuzzers)
add_library(fuzzed OBJECT EXCLUDE_FROM_ALL fuzz.cpp)
target_link_libraries(fuzzed PUBLIC simulated_host tandem_model)

function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_fuzzer(binlog tandem_mysql)
add_fuzzer(dump_archive tandem_postgres)
add_fuzzer(parameter_files tandem_goldengate tandem_engines)
add_fuzzer(pgoutput tandem_postgres)
add_fuzzer(trail tandem_trail)
add_fuzzer(wire tandem_transport)
