AC_PREREQ([2.69])
AC_INIT([swhy], [0.1.0])
AC_CONFIG_SRCDIR([lib/record/record.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_SED
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG
AC_LANG([C++])

AC_DEFUN([SWHY_NEED_HEADER],
  [AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])], [],
    [AC_MSG_ERROR([$1 is missing: install $2, or run scripts/install-deps])])])

AC_MSG_CHECKING([whether $CXX compiles C++20])
saved_CXXFLAGS=$CXXFLAGS
CXXFLAGS="-std=c++20 $CXXFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <span>]], [[std::span<int> none; return none.size();]])],
  [AC_MSG_RESULT([yes])], [AC_MSG_ERROR([g++ 11 or later is needed])])
CXXFLAGS=$saved_CXXFLAGS

SWHY_NEED_HEADER([fmt/core.h], [fmt])
SWHY_NEED_HEADER([nlohmann/json_fwd.hpp], [nlohmann-json])
SWHY_NEED_HEADER([CLI/Version.hpp], [CLI11])
PKG_CHECK_EXISTS([tomlplusplus], [], [AC_MSG_ERROR([toml++ is missing: run scripts/install-deps])])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([ELFUTILS], [libelf libdw])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
PKG_CHECK_MODULES([LIBARCHIVE], [libarchive])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([plugin],
  [AS_HELP_STRING([--disable-plugin], [build only the command and the library])], [], [enable_plugin=yes])
AC_ARG_WITH([slurm],
  [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed, if not in the default paths])],
  [CPPFLAGS="$CPPFLAGS -I$withval/include"])
AS_IF([test "$enable_plugin" = yes], [SWHY_NEED_HEADER([slurm/spank.h], [Slurm's headers])])
AM_CONDITIONAL([PLUGIN], [test "$enable_plugin" = yes])

AC_ARG_ENABLE([tracer],
  [AS_HELP_STRING([--disable-tracer], [leave out the eBPF tracer, which needs clang and libbpf])],
  [], [enable_tracer=$enable_plugin])
AS_IF([test "$enable_tracer" = yes], [
  PKG_CHECK_MODULES([LIBBPF], [libbpf >= 0.8])
  AC_ARG_VAR([CLANG], [the compiler of the eBPF tracer])
  AC_CHECK_PROGS([CLANG], [clang])
  AS_IF([test -z "$CLANG"], [AC_MSG_ERROR([clang is missing: install it, or pass --disable-tracer])])
  AC_SUBST([MULTIARCH], [`$CC -print-multiarch 2>/dev/null`])])
AM_CONDITIONAL([TRACER], [test "$enable_tracer" = yes])

SWHY_FLAGS="-Wall -Wextra -Wno-missing-field-initializers"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
AS_IF([test "$enable_werror" = yes], [SWHY_FLAGS="$SWHY_FLAGS -Werror"])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
  [SWHY_FLAGS="$SWHY_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"])
AC_SUBST([SWHY_FLAGS])

# Loading libstdc++ costs a millisecond, so what starts with every step carries its own copy.
AC_MSG_CHECKING([for a static libstdc++])
saved_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -static-libstdc++ -static-libgcc"
AS_IF([test "$enable_sanitizers" != yes],
  [AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string>]], [[return std::stoi("0");]])],
    [STATIC_CXX="-Wc,-static-libstdc++ -Wc,-static-libgcc"])])
LDFLAGS=$saved_LDFLAGS
AS_IF([test -n "$STATIC_CXX"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
AC_SUBST([STATIC_CXX])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
