# One Makefile builds everything; each folder lists its own files in a Build.am.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/lib -I$(srcdir)/lib/include -I$(srcdir) \
	$(SYSTEMD_CFLAGS) $(ELFUTILS_CFLAGS) $(SMARTCOLS_CFLAGS) $(LIBARCHIVE_CFLAGS)
AM_CFLAGS = $(SWHY_FLAGS)
AM_CXXFLAGS = -std=c++20 -fPIC -ffunction-sections -fdata-sections -pthread $(SWHY_FLAGS)
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed

# Programs take from these archives only the objects that they use, so the plugin stays small.
noinst_LTLIBRARIES = libbase.la libcore.la
libbase_la_SOURCES =
libcore_la_SOURCES =
INTERNAL_LIBS = libcore.la libbase.la
SYSTEM_LIBS = $(ELFUTILS_LIBS) $(LIBARCHIVE_LIBS) -ldl

bin_PROGRAMS =
pkglibexec_PROGRAMS =
dist_pkglibexec_SCRIPTS =
dist_pkgdata_DATA =
dist_man_MANS =
check_PROGRAMS =
TESTS =
UNIT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md .clang-format .clang-tidy docs packaging scripts \
	tests/bench tests/cluster tests/unit/data

include lib/base/Build.am
include lib/config/Build.am
include lib/record/Build.am
include lib/node/Build.am
include lib/net/Build.am
include lib/runtime/Build.am
include lib/store/Build.am
include lib/slurm/Build.am
include lib/diagnose/Build.am
include lib/api/Build.am
include etc/Build.am
include tools/Build.am
include helpers/Build.am
include plugin/Build.am
include tests/unit/Build.am
