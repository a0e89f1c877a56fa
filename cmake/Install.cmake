# `cmake --install` and CPack: the programs, the decks, the batch scripts, the ReFrame test and the manual.
install(TARGETS gyroshift gyroshift-single)
install(DIRECTORY inputs DESTINATION ${CMAKE_INSTALL_DATADIR}/gyroshift)
install(DIRECTORY scripts/slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/gyroshift/scripts USE_SOURCE_PERMISSIONS)
install(DIRECTORY packaging/reframe DESTINATION ${CMAKE_INSTALL_DATADIR}/gyroshift PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md CITATION.cff TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The gyroshift developers")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "_cache/" /__pycache__/ ${PROJECT_SOURCE_DIR}/build/
    ${PROJECT_SOURCE_DIR}/runs/ ${PROJECT_BINARY_DIR}/)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS mpi-default-bin)
include(CPack)
