# The unit tests and the fuzzers use the disk and the clock too.
add_library(simulated_host STATIC disk.cpp scheduler.cpp)
target_include_directories(simulated_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(simulated_host PUBLIC tandem_base)
target_compile_options(simulated_host PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(disk|scheduler)\\.cpp$")
add_library(simulated_world OBJECT ${sources})
target_link_libraries(simulated_world PUBLIC memory_engine simulated_host tandem_runtime)
target_compile_options(simulated_world PRIVATE -O1)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(simulation)
target_link_libraries(simulation PRIVATE simulated_world)

# The simulation with one fault planted in Tandem, to show that it would be caught. The changed file is linked
# ahead of the original.
add_custom_target(mutants)
function(add_mutant name file right wrong)
  set(original ${PROJECT_SOURCE_DIR}/src/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(REPLACE "${right}" "${wrong}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "The mutant ${name} needs '${right}' in ${file}")
  endif()
  file(GENERATE OUTPUT ${name}.cpp CONTENT "${mutated}")
  add_executable(mutant_${name} EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_target_properties(mutant_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(mutant_${name} PRIVATE -O0)
  target_link_libraries(mutant_${name} PRIVATE simulated_world)
  target_link_options(mutant_${name} PRIVATE LINKER:--allow-multiple-definition)
  add_dependencies(mutants mutant_${name})
endfunction()

add_mutant(no_sync trail/trail_writer.cpp "  file_->sync();\n  synced_ = reached;" "  synced_ = reached;")
add_mutant(early_acknowledgement capture/capture.cpp
  "writer_->sync(log.reached);" "reader_->acknowledge(log.reached.position); writer_->sync(log.reached);")
add_mutant(late_rows_lost apply/parallel/worker.cpp
  "  write(job.schedule.late);" "  if (!job.predecessor) write(job.schedule.late);")
add_mutant(position_apart apply/applier.cpp
  "  }\n  transaction_.commit(record_progress_);"
  "  } if (transaction_.is_open()) { transaction_.commit([] {}); transaction_.begin(); } transaction_.commit(record_progress_);")
add_mutant(forecast_trusted apply/eager_apply.cpp "committed != attempt_->digest" "committed.changes == 0")
