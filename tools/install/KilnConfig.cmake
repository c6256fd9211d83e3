# find_package(Kiln) gives the library Kiln::kiln and the program Kiln::cli.
get_filename_component(_kiln_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Kiln::kiln)
  add_library(Kiln::kiln SHARED IMPORTED)
  set_target_properties(Kiln::kiln PROPERTIES
    IMPORTED_LOCATION "${_kiln_prefix}/lib/libkiln.so"
    IMPORTED_SONAME libkiln.so
    INTERFACE_INCLUDE_DIRECTORIES "${_kiln_prefix}/include")
  get_property(_kiln_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("CXX" IN_LIST _kiln_languages)
    set_property(TARGET Kiln::kiln PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
  endif()
  add_executable(Kiln::cli IMPORTED)
  set_target_properties(Kiln::cli PROPERTIES IMPORTED_LOCATION "${_kiln_prefix}/bin/kiln")
endif()

unset(_kiln_prefix)
unset(_kiln_languages)
