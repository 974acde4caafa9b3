AC_PREREQ([2.69])
AC_INIT([Leat], [0.1.0], [], [leat])
AC_CONFIG_SRCDIR([common/include/leat/types.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${ARFLAGS=cr}" "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_SYS_LARGEFILE
dnl Without a static flavour libtool compiles each source once. The program and the tests link
dnl those same objects from convenience libraries.
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

dnl LEAT_REQUIRE(PREFIX, MODULES)
AC_DEFUN([LEAT_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
    [AC_MSG_ERROR([cannot find $2; tools/bootstrap installs or lists the packages needed])])])

LEAT_REQUIRE([EVENT], [libevent_core >= 2.1 libevent_extra >= 2.1])
LEAT_REQUIRE([COMPRESSION], [liblz4 >= 1.9 libzstd >= 1.4 zlib snappy])
LEAT_REQUIRE([XXHASH], [libxxhash >= 0.8])
LEAT_REQUIRE([OPENSSL], [openssl >= 3.0])

AC_ARG_WITH([isal],
    [AS_HELP_STRING([--without-isal], [do not use ISA-L for CRC-32C, even if it is installed])],
    [], [with_isal=check])
have_isal=no
AS_IF([test "$with_isal" != no], [PKG_CHECK_MODULES([ISAL], [libisal], [have_isal=yes], [:])])
AS_IF([test "$have_isal" = yes],
    [AC_DEFINE([HAVE_ISAL], [1], [Define to 1 to compute CRC-32C with ISA-L.])],
    [test "$with_isal" = yes], [AC_MSG_ERROR([--with-isal was given, but libisal is missing])])

PKG_CHECK_MODULES([TESTING], [check >= 0.15 jansson], [have_testing=yes], [have_testing=no])
AM_CONDITIONAL([HAVE_TESTING], [test "$have_testing" = yes])

LEAT_CFLAGS="-std=gnu17 -pthread -fvisibility=hidden -ffunction-sections -fdata-sections"
LEAT_CFLAGS="$LEAT_CFLAGS -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes"

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [LEAT_CFLAGS="$LEAT_CFLAGS -Werror"])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers=LIST], [build with sanitizers, such as address,undefined])],
    [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])
AS_IF([test "$enable_sanitizers" != no], [
    LEAT_CFLAGS="$LEAT_CFLAGS -fsanitize=$enable_sanitizers -fno-sanitize-recover=all"
    LEAT_CFLAGS="$LEAT_CFLAGS -fno-omit-frame-pointer"])
AC_SUBST([LEAT_CFLAGS])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile leat.pc:client/leat.pc.in])
AC_OUTPUT

AC_MSG_NOTICE([ISA-L: $have_isal; tests: $have_testing; sanitizers: $enable_sanitizers])
