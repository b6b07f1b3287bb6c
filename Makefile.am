ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir) -I. $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNING_CFLAGS)

BUILT_SOURCES =
CLEANFILES =
DISTCLEANFILES = nvcc-host-flags
EXTRA_DIST = packaging scripts

# The program

bin_PROGRAMS = bwtest
bwtest_SOURCES = src/main.c src/events.h src/python_frames.h src/staging.h
bwtest_LDADD = libcore.la
pkginclude_HEADERS = src/backend.h

noinst_LTLIBRARIES = libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) -DBW_BINDIR='"$(bindir)"' \
	-DBW_PKGLIBDIR='"$(pkglibdir)"' -DBW_SHIPPED_BACKENDS='"cuda,opencl,vulkan"'
libcore_la_LIBADD = $(JANSSON_LIBS) $(NUMA_LIBS)
libcore_la_SOURCES = \
	src/commands/commands.h src/commands/link.c src/commands/list.c src/commands/measure.c \
	src/commands/profile.c src/commands/protect.c src/commands/protect.h src/commands/report.c \
	src/commands/results.c src/commands/results.h \
	src/compat/bandwidth_test.h src/compat/bandwidth_test_options.c \
	src/compat/bandwidth_test_output.c src/compat/compat.c src/compat/compat.h \
	src/compat/nvbandwidth.h src/compat/nvbandwidth_matrices.c \
	src/compat/nvbandwidth_options.c src/compat/nvbandwidth_output.c \
	src/compat/nvbandwidth_tests.c \
	src/cli/help.c src/cli/hosts.c src/cli/hosts.h src/cli/option_table.c \
	src/cli/option_table.h src/cli/options.c src/cli/options.h src/cli/scope.c src/cli/scope.h \
	src/cli/units.c src/cli/units.h \
	src/report/formats/check.c src/report/formats/csv.c src/report/formats/formats.h \
	src/report/formats/html.c src/report/formats/html.h src/report/formats/html_fleet.c \
	src/report/formats/html_program.c src/report/formats/json.c \
	src/report/formats/json_values.h src/report/formats/list.c src/report/formats/prometheus.c \
	src/report/formats/scale.h src/report/formats/svg.c src/report/formats/table.c \
	src/report/formats/trace.c src/report/gather.c src/report/gather.h src/report/migrate.c \
	src/report/migrate.h src/report/output.c src/report/output.h \
	src/report/page/across_cards.c src/report/page/conclusion.c src/report/page/details.c \
	src/report/page/health.c src/report/page/hosts.c src/report/page/one_card.c \
	src/report/page/page.c src/report/page/page.h src/report/page/program.c \
	src/report/page/repairs.c src/report/page/soak.c src/report/page/survey.c \
	src/report/read.c src/report/read.h src/report/read_tree.c src/report/read_tree.h \
	src/report/target.c src/report/target.h \
	src/run/discovery.c src/run/discovery.h src/run/dispatch.c src/run/dispatch.h \
	src/run/lost_devices.c src/run/lost_devices.h src/run/message.c src/run/message.h \
	src/run/origin.c src/run/origin.h src/run/plan.c src/run/plan.h src/run/progress.c \
	src/run/progress.h src/run/runner.c src/run/runner.h src/run/supervisor.c \
	src/run/supervisor.h src/run/task.c src/run/task.h src/run/timeouts.c src/run/timeouts.h \
	src/run/worker.c src/run/worker.h src/run/worker_failure.c src/run/worker_failure.h \
	src/program/advice/advisor.c src/program/advice/advisor.h src/program/advice/avoid_wait.c \
	src/program/advice/faster_link.c src/program/advice/feed_faster.c \
	src/program/advice/fewer_launches.c src/program/advice/host_work.c \
	src/program/advice/join_copies.c src/program/advice/keep_buffers.c \
	src/program/advice/kind.h src/program/advice/known_work.c src/program/advice/known_work.h \
	src/program/advice/link_speeds.c src/program/advice/link_speeds.h \
	src/program/advice/load_faster.c src/program/advice/move_less.c \
	src/program/advice/overlap_copies.c src/program/advice/pin_memory.c \
	src/program/advice/reuse_pinned.c src/program/advice/save_in_background.c \
	src/program/advice/site_list.c src/program/advice/site_list.h src/program/conclusion.c \
	src/program/conclusion.h src/program/idle_list.c src/program/idle_list.h \
	src/program/process/call_sites.c src/program/process/call_sites.h \
	src/program/process/descendants.c src/program/process/descendants.h \
	src/program/process/environment.c src/program/process/environment.h \
	src/program/process/event_buffer.c src/program/process/event_buffer.h \
	src/program/process/forward_signals.c src/program/process/forward_signals.h \
	src/program/process/launch.c src/program/process/launch.h \
	src/program/process/remote_python.c src/program/process/remote_python.h \
	src/program/process/sampler.c src/program/process/sampler.h src/program/process/symbols.c \
	src/program/process/symbols.h src/program/profile.c src/program/profile.h \
	src/program/staged.c src/program/staged.h src/program/timeline/blame.c \
	src/program/timeline/blame.h src/program/timeline/event_order.c \
	src/program/timeline/event_order.h src/program/timeline/extent.c \
	src/program/timeline/extent.h src/program/timeline/idle.c src/program/timeline/idle.h \
	src/program/timeline/idle_totals.c src/program/timeline/idle_totals.h \
	src/program/timeline/intervals.c src/program/timeline/intervals.h \
	src/program/timeline/packages.c src/program/timeline/packages.h \
	src/program/timeline/stacks.c src/program/timeline/stacks.h src/program/timeline/threads.c \
	src/program/timeline/threads.h src/program/timeline/timeline.c \
	src/program/timeline/timeline.h src/program/trace.c src/program/trace.h \
	src/program/transfers.c src/program/transfers.h \
	src/suites/bandwidth.c src/suites/concurrent.c src/suites/contention.c src/suites/host.c \
	src/suites/host.h src/suites/job.c src/suites/job.h src/suites/latency.c src/suites/load.c \
	src/suites/load.h src/suites/numa.c src/suites/overlap.c src/suites/paths.c \
	src/suites/paths.h src/suites/peer.c src/suites/peer.h src/suites/retries.c \
	src/suites/retries.h src/suites/scatter.c src/suites/self_check.c src/suites/shapes.c \
	src/suites/shapes.h src/suites/soak.c src/suites/suites.c src/suites/suites.h \
	src/methods/bar.c src/methods/chase.c src/methods/direct.c src/methods/load.h \
	src/methods/load_check.c src/methods/load_plain.c src/methods/load_ring.c \
	src/methods/methods.h src/methods/migrate.c src/methods/round_trip.c src/methods/staged.c \
	src/methods/staging_ring.c src/methods/staging_ring.h src/methods/stream_copy.c \
	src/methods/stream_copy.h src/methods/through_host.c src/methods/untouched.c \
	src/sampling/byte_counter.c src/sampling/byte_counter.h src/sampling/evidence.c \
	src/sampling/evidence.h src/sampling/flow.c src/sampling/flow.h src/sampling/pattern.c \
	src/sampling/pattern.h src/sampling/sampler.c src/sampling/sampler.h src/sampling/series.c \
	src/sampling/series.h src/sampling/timing.c src/sampling/timing.h src/sampling/verify.c \
	src/sampling/verify.h src/sampling/window.c src/sampling/window.h \
	src/device/allocation.c src/device/allocation.h src/device/cards.c src/device/cards.h \
	src/device/device.c src/device/device.h src/device/fallback.c src/device/fallback.h \
	src/device/idle_link.c src/device/idle_link.h src/device/load_file.c \
	src/device/load_file.h src/device/loader.c src/device/loader.h src/device/locate.c \
	src/device/locate.h src/device/open_device.c src/device/open_device.h \
	src/device/placement.c src/device/placement.h src/device/select.c src/device/unseen.c \
	src/device/unseen.h src/device/vendors.c src/device/vendors.h \
	src/judge/fleet/baseline.c src/judge/fleet/baseline.h src/judge/fleet/claims.c \
	src/judge/fleet/claims.h src/judge/fleet/cluster.c src/judge/fleet/cluster.h \
	src/judge/fleet/history.c src/judge/fleet/history.h src/judge/fleet/open_faults.c \
	src/judge/fleet/open_faults.h src/judge/fleet/repairs.c src/judge/fleet/repairs.h \
	src/judge/fleet/retest.c src/judge/fleet/retest.h src/judge/fleet/run_claims.c \
	src/judge/fleet/run_claims.h src/judge/fleet/slower.h src/judge/fleet/trends.c \
	src/judge/fleet/trends.h src/judge/fleet/versions.c src/judge/fleet/versions.h \
	src/judge/health/bandwidth.c src/judge/health/bandwidth.h src/judge/health/checks.c \
	src/judge/health/checks.h src/judge/health/facts.c src/judge/health/facts.h \
	src/judge/health/health.c src/judge/health/health.h src/judge/health/path_facts.c \
	src/judge/health/path_facts.h src/judge/health/path_rules.c src/judge/health/path_rules.h \
	src/judge/health/paths.c src/judge/health/paths.h src/judge/health/problems.c \
	src/judge/health/problems.h src/judge/health/rules.c src/judge/health/rules.h \
	src/judge/health/xids.c src/judge/health/xids.h src/judge/rows/advice.h \
	src/judge/rows/cost.c src/judge/rows/cost.h src/judge/rows/diagnose.c \
	src/judge/rows/link_facts.c src/judge/rows/link_facts.h src/judge/rows/load_advice.c \
	src/judge/rows/lopsided.c src/judge/rows/lopsided.h src/judge/rows/memory_advice.c \
	src/judge/rows/numa_advice.c src/judge/rows/overlap_spans.c src/judge/rows/overlap_spans.h \
	src/judge/rows/relate.c src/judge/rows/scatter_advice.c src/judge/rows/shortfall.c \
	src/judge/rows/shortfall.h src/judge/rows/soak_log.c src/judge/rows/soak_log.h \
	src/judge/rows/sweep.c src/judge/rows/sweep.h src/judge/rows/verdict.c \
	src/judge/rows/verdict.h src/judge/thresholds.h \
	src/link/amdgpu.c src/link/condition.c src/link/condition.h src/link/errors.c \
	src/link/errors.h src/link/kfd.c src/link/kfd.h src/link/monitor.c src/link/monitor.h \
	src/link/nvml.c src/link/nvml_card.h src/link/nvml_links.c src/link/path.c src/link/path.h \
	src/link/pcie.c src/link/pcie.h src/link/platform.c src/link/platform.h src/link/sysfs.c \
	src/link/sysfs.h src/link/telemetry.c src/link/telemetry.h src/link/topology.c \
	src/link/topology.h \
	src/model/address.c src/model/address.h src/model/exit_status.h src/model/fields.c \
	src/model/fields.h src/model/findings.c src/model/findings.h src/model/gpu_models.c \
	src/model/gpu_models.h src/model/identity.h src/model/memory.c src/model/memory.h \
	src/model/packing.c src/model/packing.h src/model/program.c src/model/program.h \
	src/model/record.c src/model/record.h src/model/request.h src/model/row_groups.c \
	src/model/row_groups.h src/model/vocabulary.c src/model/vocabulary.h \
	src/util/arena.c src/util/arena.h src/util/index.c src/util/index.h src/util/mapping.c \
	src/util/mapping.h src/util/resources.c src/util/resources.h src/util/signals.c \
	src/util/signals.h src/util/statistics.c src/util/statistics.h src/util/suspension.c \
	src/util/suspension.h src/util/system.c src/util/system.h src/util/text.c src/util/text.h \
	src/util/thread_pool.c src/util/thread_pool.h \
	watch/python_frames.c

# The backends

pkglib_LTLIBRARIES =
MODULE_LDFLAGS = -module -avoid-version -shared
EXTRA_DIST += backends/grid.h backends/kernels.h backends/vulkan/kernels.comp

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
	  --compiler-options=@nvcc-host-flags -O2 $(CUDA_ARCH) $(NVCCFLAGS) -c -o $@ $<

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

if HAVE_VULKAN
pkglib_LTLIBRARIES += backends/bwtest-vulkan.la
backends_bwtest_vulkan_la_SOURCES = backends/vulkan/buffers.c backends/vulkan/choices.c \
	backends/vulkan/choices.h backends/vulkan/copies.c backends/vulkan/devices.c \
	backends/vulkan/examine.c backends/vulkan/launch.c backends/vulkan/queues.c \
	backends/vulkan/vulkan_backend.h
backends_bwtest_vulkan_la_CPPFLAGS = $(AM_CPPFLAGS) $(VULKAN_CPPFLAGS)
backends_bwtest_vulkan_la_LDFLAGS = $(MODULE_LDFLAGS)
BUILT_SOURCES += backends/vulkan/kernels.inc
CLEANFILES += backends/vulkan/kernels.inc
endif

backends/vulkan/kernels.inc: backends/vulkan/kernels.comp
	$(AM_V_GEN)$(MKDIR_P) backends/vulkan && $(GLSLANG) --quiet --target-env vulkan1.1 \
	  --vn kernel_code -o $@.new $(srcdir)/backends/vulkan/kernels.comp && mv $@.new $@

# The modules that are loaded into other programs. They link to no GPU library.

pkglib_LTLIBRARIES += watch/watch.la
watch_watch_la_SOURCES = \
	watch/call_sites.c watch/call_sites.h watch/cuda/calls.c watch/cuda/calls.h \
	watch/cuda/cuda.c watch/cuda/cupti.c watch/cuda/cupti.h watch/cuda/graphs.c \
	watch/cuda/graphs.h watch/libraries.c \
	watch/libraries.h watch/lookup.c watch/lookup.h watch/mpi.c watch/python.c watch/python.h \
	watch/python_frames.c watch/record.c watch/record.h watch/shared_file.h watch/threads.c \
	watch/threads.h
watch_watch_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CPPFLAGS)
watch_watch_la_LDFLAGS = $(MODULE_LDFLAGS) -Wl,-z,nodelete
if HAVE_OPENCL
watch_watch_la_SOURCES += \
	watch/opencl/calls.c watch/opencl/commands.c watch/opencl/drivers.c watch/opencl/opencl.h \
	watch/opencl/queues.c
endif

pkglib_LTLIBRARIES += stage/stage.la
stage_stage_la_SOURCES = stage/choice.c stage/choice.h stage/driver.c stage/driver.h \
	stage/entries.c stage/helpers.c stage/helpers.h stage/ring.c stage/ring.h stage/stage.c \
	stage/stage.h src/methods/stream_copy.c watch/lookup.c
stage_stage_la_CPPFLAGS = $(AM_CPPFLAGS)
stage_stage_la_LDFLAGS = $(MODULE_LDFLAGS) -Wl,-z,nodelete -Wl,-Bsymbolic-functions

# Documents and data

dist_man_MANS = man/bwtest.1
dist_pkgdata_DATA = data/result.schema.json
deploydir = $(pkgdatadir)/deploy
dist_deploy_DATA = deploy/Containerfile deploy/alerts.yml deploy/bwtest.service \
	deploy/bwtest.timer deploy/node-problem-detector.json deploy/node-problem-detector.yaml
dist_deploy_SCRIPTS = deploy/check-node deploy/slurm-health-check
nobase_dist_doc_DATA = CONTRIBUTING.md LICENSE NEWS README docs/backends.md docs/building.md \
	docs/cluster.md docs/compat.md docs/formats.md docs/glossary.md docs/health.md docs/limit.md \
	docs/measuring.md docs/method.md docs/performance.md docs/report.png docs/slot.md \
	docs/staging.md docs/tuning.md examples/gather.cu examples/load.cu examples/ram.c \
	examples/staged.cu
EXTRA_DIST += data/bwtest.bash
completiondir = $(datadir)/bash-completion/completions
MODULES = bwtest-cuda bwtest-opencl bwtest-vulkan stage watch
LEGACY_NAMES = bandwidthTest nvbandwidth oclBandwidthTest

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/data/bwtest.bash '$(DESTDIR)$(completiondir)/bwtest'

install-exec-hook:
	for name in $(MODULES); do rm -f '$(DESTDIR)$(pkglibdir)'/$$name.la; done
if COMPAT_LINKS
	cd '$(DESTDIR)$(bindir)' && for name in $(LEGACY_NAMES); do \
	  test "$$(readlink $$name)" = bwtest || $(LN_S) bwtest $$name || exit; done
endif

uninstall-local:
	for name in $(MODULES); do rm -f '$(DESTDIR)$(pkglibdir)'/$$name.so; done
	rm -f '$(DESTDIR)$(completiondir)/bwtest'
	for name in $(LEGACY_NAMES); do link='$(DESTDIR)$(bindir)'/$$name; \
	  test "$$(readlink "$$link")" != bwtest || rm "$$link" || exit; done

include tests/Makefile.inc
