find_package(GTest REQUIRED)
find_library(rapidcheck_library rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Optimising the tests themselves would cost more time than it saves.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE
  memory_engine simulated_host tandem_runtime tandem_engines tandem_goldengate
  GTest::gtest GTest::gmock ${rapidcheck_library})
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME unit_tests COMMAND unit_tests)
