AC_PREREQ([2.69])
AC_INIT([bwtest], [1.4.0])
AC_CONFIG_SRCDIR([src/backend.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AC_PROG_LN_S
AC_PROG_SED
AM_PROG_AR
LT_INIT([disable-static])
m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config's macros are missing; install pkg-config])])
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([sqrt], [m])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [AC_MSG_ERROR([Jansson 2.11 or later is needed: install libjansson-dev (Debian) or jansson-devel (Fedora)])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka="no (needs cmocka)"])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AM_PATH_PYTHON([3.8], [have_python=yes], [have_python="no (needs Python 3.8)"; PYTHON=:])
AM_CONDITIONAL([HAVE_PYTHON], [test "$have_python" = yes])

BW_WARNINGS
BW_CUDA
BW_OPENCL
BW_VULKAN
BW_NUMA
AS_IF([test "$have_opencl" = yes], [AC_DEFINE([HAVE_OPENCL], [1], [Define if OpenCL's headers are there.])])
AC_CHECK_HEADERS([elfutils/libdwfl.h], [have_libdw=yes], [have_libdw="no (needs libdw's headers)"])
AS_IF([test "$have_cuda" = no && test "$have_opencl" = no && test "$have_vulkan" = no],
  [AC_MSG_WARN([no backend will be built, so this bwtest can only read links and saved results])])

AC_ARG_ENABLE([compat-links],
  [AS_HELP_STRING([--enable-compat-links], [install links named nvbandwidth, bandwidthTest and oclBandwidthTest])],
  [], [enable_compat_links=no])
AM_CONDITIONAL([COMPAT_LINKS], [test "$enable_compat_links" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

bwtest $VERSION
  prefix:              $prefix
  CUDA backend:        $cuda_summary
  OpenCL backend:      $opencl_summary
  Vulkan backend:      $vulkan_summary
  NUMA binding:        $have_numa
  native source lines: $have_libdw
  compatibility links: $enable_compat_links
  unit tests:          $have_cmocka
  command-line tests:  $have_python

SUMMARY
