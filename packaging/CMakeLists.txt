# What `cmake --install` installs, and the .deb that CPack makes of it.
include(GNUInstallDirs)

# The binary writes these itself, so they cannot fall behind its commands.
set(here ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT tandem.1.gz tandem.bash tandem.fish
  COMMAND tandem manual > tandem.1
  COMMAND gzip -9 -n -f tandem.1
  COMMAND tandem completion bash > tandem.bash
  COMMAND tandem completion fish > tandem.fish
  DEPENDS tandem)
add_custom_target(reference ALL DEPENDS tandem.1.gz tandem.bash tandem.fish)

install(TARGETS tandem)
install(FILES ${here}/tandem.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${here}/tandem.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tandem)
install(FILES ${here}/tandem.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES tandem.service DESTINATION lib/systemd/system)
install(FILES tandem.sysusers DESTINATION lib/sysusers.d RENAME tandem.conf)
install(FILES ../README.md TYPE DOC)
install(FILES ../LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ../docs ../examples TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tandem project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "logical database replication that proves itself right")
set(CPACK_PACKAGE_DESCRIPTION "Tandem copies a PostgreSQL, MariaDB, MySQL or SQLite database into another,
follows its changes exactly once, and checks the result under live writes.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
# A copy between two PostgreSQL servers takes its schema from pg_dump.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql-client)
foreach(script IN ITEMS postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()
include(CPack)
