# Finds the libraries. `scripts/setup` installs them on Debian and Ubuntu.
find_package(MPI REQUIRED COMPONENTS C Fortran)
if(NOT MPI_Fortran_HAVE_F08_MODULE)
  message(FATAL_ERROR "MPI has no mpi_f08 module for ${CMAKE_Fortran_COMPILER}; was it built with another compiler?")
endif()
find_package(OpenMP REQUIRED COMPONENTS C Fortran)
find_package(PkgConfig REQUIRED)
pkg_search_module(PETSc REQUIRED IMPORTED_TARGET PETSc petsc)
if(PETSc_VERSION VERSION_LESS 3.17)
  message(FATAL_ERROR "The PETSc in ${PETSc_PREFIX} is ${PETSc_VERSION}; gyroshift needs 3.17 or later (put its "
                      "pkgconfig folder first in PKG_CONFIG_PATH)")
endif()
set_target_properties(PkgConfig::PETSc PROPERTIES
                      INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C>:${PETSc_CFLAGS_OTHER}>")
include(CheckSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES ${PETSc_INCLUDE_DIRS})
unset(GYROSHIFT_PETSC_FITS CACHE)
check_source_compiles(C "#include <petscconf.h>
#if defined(PETSC_USE_COMPLEX) || !defined(PETSC_USE_REAL_DOUBLE)
#error
#endif
int main(void) { return 0; }" GYROSHIFT_PETSC_FITS)
unset(CMAKE_REQUIRED_INCLUDES)
if(NOT GYROSHIFT_PETSC_FITS)
  message(FATAL_ERROR "The PETSc in ${PETSc_PREFIX} is complex or not in double precision; gyroshift needs one "
                      "with real doubles (put its pkgconfig folder first in PKG_CONFIG_PATH)")
endif()

# Open MPI 5 has partitioned sends, though it calls itself MPI 3.1.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(MPI_Psend_init mpi.h GYROSHIFT_PARTITIONED)
unset(CMAKE_REQUIRED_LIBRARIES)
if(GYROSHIFT_PARTITIONED)
  add_compile_definitions(GYROSHIFT_PARTITIONED)
endif()

pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3)
find_path(FFTW_FORTRAN_INCLUDE fftw3.f03 HINTS ${FFTW_INCLUDEDIR} REQUIRED)
add_library(gyroshift_fftw INTERFACE)
target_link_libraries(gyroshift_fftw INTERFACE PkgConfig::FFTW)
target_compile_options(gyroshift_fftw INTERFACE -I${FFTW_FORTRAN_INCLUDE})

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C Fortran HL)
if(NOT HDF5_IS_PARALLEL AND NOT HDF5_PROVIDES_PARALLEL)
  message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} is serial; gyroshift needs one built with MPI (set HDF5_ROOT)")
endif()
add_library(gyroshift_hdf5 INTERFACE)
target_include_directories(gyroshift_hdf5 INTERFACE ${HDF5_INCLUDE_DIRS})
target_link_libraries(gyroshift_hdf5 INTERFACE ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES})

# gfortran needs the OpenCoarrays runtime. Debian's find_package(OpenCoarrays) is broken, and the library is enough.
# Other compilers have coarrays of their own; docs/install.md gives their flags.
set(GYROSHIFT_COARRAY_RUNTIME none)
if(GYROSHIFT_COARRAYS AND CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  # A runtime built for another MPI would link, and then crash.
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
  check_symbol_exists(OPEN_MPI mpi.h GYROSHIFT_OPEN_MPI)
  set(flavour mpich)
  if(GYROSHIFT_OPEN_MPI)
    set(flavour openmpi)
  endif()
  find_library(CAF_LIBRARY NAMES caf_${flavour} caf_mpi)
  if(CAF_LIBRARY)
    # gfortran 15 changed its calls to the runtime.
    set(CMAKE_REQUIRED_FLAGS -fcoarray=lib)
    set(CMAKE_REQUIRED_LIBRARIES ${CAF_LIBRARY} MPI::MPI_Fortran)
    check_source_compiles(Fortran "integer :: i[*]\ni[1] = 1\nend" GYROSHIFT_CAF_LINKS)
  endif()
  unset(CMAKE_REQUIRED_FLAGS)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(GYROSHIFT_CAF_LINKS)
    pkg_search_module(CAF QUIET caf-${flavour} caf)
    string(STRIP "OpenCoarrays ${CAF_VERSION}" GYROSHIFT_COARRAY_RUNTIME)
    add_compile_options($<$<COMPILE_LANGUAGE:Fortran>:-fcoarray=lib>)  # on every file: it changes the layout of types
    add_compile_definitions(GYROSHIFT_OPENCOARRAYS)
    link_libraries(${CAF_LIBRARY})
  elseif(NOT GYROSHIFT_COARRAYS STREQUAL "AUTO")
    message(FATAL_ERROR "GYROSHIFT_COARRAYS is on, but there is no OpenCoarrays for this compiler and MPI")
  endif()
elseif(GYROSHIFT_COARRAYS AND (CMAKE_Fortran_COMPILER_ID STREQUAL "Cray" OR NOT GYROSHIFT_COARRAYS STREQUAL "AUTO"))
  # Cray's are on by default. Intel's change how the program starts, so they must be asked for.
  set(GYROSHIFT_COARRAY_RUNTIME "native to the compiler")
  if(CMAKE_Fortran_COMPILER_ID MATCHES "Intel" AND NOT CMAKE_Fortran_FLAGS MATCHES "-coarray")
    message(FATAL_ERROR "GYROSHIFT_COARRAYS is on, so CMAKE_Fortran_FLAGS needs -coarray; see docs/install.md")
  endif()
endif()
if(NOT GYROSHIFT_COARRAY_RUNTIME STREQUAL "none")
  add_compile_definitions(GYROSHIFT_COARRAYS)
endif()
message(STATUS "Coarrays: ${GYROSHIFT_COARRAY_RUNTIME}")
link_libraries(MPI::MPI_Fortran OpenMP::OpenMP_Fortran)
