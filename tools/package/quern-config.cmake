# find_package(quern) gives two targets: quern::quern, the library, and quern::headers, which is
# all that a plugin needs. quern_PLUGIN_DIR is the folder to ship beside the library.

get_filename_component(_quern_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_quern_prefix "${_quern_prefix}/../../.." ABSOLUTE)
set(quern_PLUGIN_DIR "${_quern_prefix}/lib/quern")

if(NOT TARGET quern::quern)
  add_library(quern::headers INTERFACE IMPORTED)
  set_target_properties(quern::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_quern_prefix}/include")

  add_library(quern::quern SHARED IMPORTED)
  set_target_properties(quern::quern PROPERTIES
    IMPORTED_LOCATION "${_quern_prefix}/lib/libquern.so.1"
    IMPORTED_SONAME libquern.so.1
    INTERFACE_LINK_LIBRARIES quern::headers)
endif()
unset(_quern_prefix)
