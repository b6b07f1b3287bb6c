ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir) -I. $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNING_CFLAGS)

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = scripts

# The program

bin_PROGRAMS = bwtest
bwtest_SOURCES = src/main.c
bwtest_LDADD = libcore.la
pkginclude_HEADERS = src/backend.h

noinst_LTLIBRARIES = libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) -DBW_BINDIR='"$(bindir)"' \
	-DBW_PKGLIBDIR='"$(pkglibdir)"' -DBW_SHIPPED_BACKENDS='"cuda,opencl"'
libcore_la_LIBADD = $(JANSSON_LIBS) $(NUMA_LIBS)
libcore_la_SOURCES = \
	src/cli/help.c src/cli/legacy.c src/cli/legacy.h src/cli/link_job.c src/cli/link_job.h \
	src/cli/option_table.c src/cli/option_table.h src/cli/options.c src/cli/options.h \
	src/cli/origin.c src/cli/origin.h src/cli/units.c src/cli/units.h \
	src/device/cards.c src/device/cards.h src/device/loader.c src/device/loader.h \
	src/device/select.c \
	src/judge/checks.c src/judge/checks.h src/judge/cluster.c src/judge/cluster.h \
	src/judge/diagnose.c src/judge/relate.c src/judge/sweep.c src/judge/sweep.h \
	src/judge/timeline.c src/judge/timeline.h src/judge/verdict.c src/judge/verdict.h \
	src/link/monitor.c src/link/monitor.h src/link/nvml.c src/link/nvml.h src/link/path.c \
	src/link/path.h src/link/pcie.c src/link/pcie.h src/link/sysfs.c src/link/sysfs.h \
	src/link/topology.c src/link/topology.h \
	src/measure/bandwidth.c src/measure/block.c src/measure/block.h src/measure/concurrent.c \
	src/measure/contents.c src/measure/contents.h src/measure/direct.c \
	src/measure/evidence.c src/measure/evidence.h src/measure/host.c src/measure/latency.c \
	src/measure/leg.c src/measure/leg.h src/measure/migrate.c src/measure/overlap.c \
	src/measure/pass.c src/measure/pass.h src/measure/pattern.c src/measure/pattern.h \
	src/measure/peer.c src/measure/placement.c src/measure/placement.h src/measure/plan.c \
	src/measure/plan.h src/measure/resources.c src/measure/resources.h src/measure/rig.c \
	src/measure/rig.h src/measure/runner.c src/measure/runner.h src/measure/sampler.c \
	src/measure/sampler.h src/measure/self_check.c src/measure/staged.c \
	src/measure/stream_copy.c src/measure/stream_copy.h src/measure/supervisor.c \
	src/measure/supervisor.h src/measure/team.c src/measure/team.h \
	src/report/compat.c src/report/compat.h src/report/csv.c src/report/fields.c \
	src/report/fields.h src/report/formats.h src/report/html.c src/report/html.h \
	src/report/json.c src/report/list.c src/report/output.c src/report/output.h \
	src/report/page.c src/report/page.h src/report/page_card.c src/report/page_cards.c \
	src/report/page_conclusion.c src/report/page_survey.c src/report/prometheus.c \
	src/report/read.c src/report/read.h src/report/record.c src/report/record.h \
	src/report/scale.h src/report/svg.c src/report/table.c \
	src/util/arena.c src/util/arena.h src/util/index.c src/util/index.h \
	src/util/statistics.c src/util/statistics.h src/util/system.c src/util/system.h \
	src/util/text.c src/util/text.h

# The backends

pkglib_LTLIBRARIES =
MODULE_LDFLAGS = -module -avoid-version -shared
EXTRA_DIST += backends/grid.h backends/kernels.h

CUDA_C_SOURCES = backends/cuda/buffers.c backends/cuda/devices.c backends/cuda/queues.c \
	backends/cuda/cuda_backend.h backends/cuda/entry.h

if HAVE_CUDA
pkglib_LTLIBRARIES += backends/bwtest-cuda.la
backends_bwtest_cuda_la_SOURCES = $(CUDA_C_SOURCES) backends/cuda/kernels.cu
backends_bwtest_cuda_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
backends_bwtest_cuda_la_LDFLAGS = $(MODULE_LDFLAGS) -Wl,--exclude-libs,ALL
backends_bwtest_cuda_la_LIBADD = $(CUDA_LIBS)
backends/cuda/kernels.lo: backends/kernels.h backends/cuda/entry.h
endif

# libtool swallows -Xcompiler and would pass -fPIC to nvcc itself. Without exceptions and guarded
# statics, the object needs no libstdc++.
.cu.lo:
	$(AM_V_GEN)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile $(NVCC) -prefer-non-pic \
	  --compiler-options=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics \
	  -O2 $(CUDA_ARCH) $(NVCCFLAGS) -c -o $@ $<

if HAVE_OPENCL
pkglib_LTLIBRARIES += backends/bwtest-opencl.la
backends_bwtest_opencl_la_SOURCES = backends/opencl/buffers.c backends/opencl/devices.c \
	backends/opencl/examine.c backends/opencl/launch.c backends/opencl/queues.c \
	backends/opencl/opencl_backend.h
backends_bwtest_opencl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CPPFLAGS)
backends_bwtest_opencl_la_LDFLAGS = $(MODULE_LDFLAGS)
backends_bwtest_opencl_la_LIBADD = $(OPENCL_LIBS)
BUILT_SOURCES += backends/opencl/source.inc
CLEANFILES += backends/opencl/source.inc
endif

backends/opencl/source.inc: backends/kernels.h
	$(AM_V_GEN)$(MKDIR_P) backends/opencl && \
	  $(SED) -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' $(srcdir)/backends/kernels.h >$@.new && mv $@.new $@

# Documents and data

dist_man_MANS = man/bwtest.1
dist_pkgdata_DATA = data/result.schema.json
nobase_dist_doc_DATA = CONTRIBUTING.md LICENSE README docs/backends.md docs/building.md \
	docs/cluster.md docs/formats.md docs/limit.md docs/method.md docs/performance.md \
	docs/report.png examples/ram.c
EXTRA_DIST += data/bwtest.bash
completiondir = $(datadir)/bash-completion/completions
LEGACY_NAMES = bandwidthTest oclBandwidthTest

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/data/bwtest.bash '$(DESTDIR)$(completiondir)/bwtest'

install-exec-hook:
if COMPAT_LINKS
	cd '$(DESTDIR)$(bindir)' && for name in $(LEGACY_NAMES); do \
	  test "$$(readlink $$name)" = bwtest || $(LN_S) bwtest $$name || exit; done
endif

uninstall-local:
	rm -f '$(DESTDIR)$(completiondir)/bwtest'
	for name in $(LEGACY_NAMES); do link='$(DESTDIR)$(bindir)'/$$name; \
	  test "$$(readlink "$$link")" != bwtest || rm "$$link" || exit; done

include tests/Makefile.inc
