# Included by Makefile.am. The dummy -rpath makes libtool build modules that are never installed.

check_LTLIBRARIES = tests/twin/bwtest-twin.la
TEST_MODULE_LDFLAGS = $(MODULE_LDFLAGS) -rpath /nowhere
tests_twin_bwtest_twin_la_SOURCES = tests/sim/twin.c
tests_twin_bwtest_twin_la_LDFLAGS = $(TEST_MODULE_LDFLAGS) -Wl,-Bsymbolic

if HAVE_CUDA
check_LTLIBRARIES += tests/sim/bwtest-cuda.la
tests_sim_bwtest_cuda_la_SOURCES = $(CUDA_C_SOURCES) tests/sim/clock.c tests/sim/kernels.c \
	tests/sim/machine.c tests/sim/memory.c tests/sim/nodes.c tests/sim/nvml.c tests/sim/peers.c \
	tests/sim/script.c tests/sim/script.h tests/sim/sim.h tests/sim/streams.c
tests_sim_bwtest_cuda_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_sim_bwtest_cuda_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
check_LTLIBRARIES += tests/sim/cupti.la
tests_sim_cupti_la_SOURCES = tests/sim/cupti.c tests/sim/script.c
tests_sim_cupti_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_sim_cupti_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
endif

if HAVE_OPENCL
check_LTLIBRARIES += tests/sim/opencl-shim.la
tests_sim_opencl_shim_la_SOURCES = tests/sim/opencl_shim.c tests/sim/script.c
tests_sim_opencl_shim_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CPPFLAGS)
tests_sim_opencl_shim_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
endif

if HAVE_VULKAN
check_LTLIBRARIES += tests/sim/vulkan-shim.la
tests_sim_vulkan_shim_la_SOURCES = tests/sim/vulkan_shim.c tests/sim/script.c
tests_sim_vulkan_shim_la_CPPFLAGS = $(AM_CPPFLAGS) $(VULKAN_CPPFLAGS)
tests_sim_vulkan_shim_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
endif

TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh --comments
TEST_EXTENSIONS = .test .py
TEST_LOG_DRIVER = $(TAP_DRIVER)
PY_LOG_DRIVER = $(TAP_DRIVER)
PY_LOG_COMPILER = $(PYTHON) $(srcdir)/tests/cli/tap.py
AM_TESTS_ENVIRONMENT = export BWTEST_BUILD='$(abs_builddir)' CC='$(CC)' MAKE='$(MAKE)' PYTHONUTF8=1 \
	BWTEST_CPPFLAGS='$(CUDA_CPPFLAGS) $(OPENCL_CPPFLAGS)' BWTEST_OPENCL_LIBS='$(OPENCL_LIBS)';
TESTS = $(check_PROGRAMS)

if HAVE_CMOCKA
check_PROGRAMS = tests/unit/data.test tests/unit/host.test tests/unit/idle.test tests/unit/judge.test \
	tests/unit/parsers.test tests/unit/program.test tests/unit/rules.test tests/unit/staging.test \
	tests/unit/thresholds.test
LDADD = libcore.la $(CMOCKA_LIBS)
tests_unit_data_test_SOURCES = tests/unit/data.c tests/unit/unit.h
tests_unit_program_test_SOURCES = tests/unit/program.c
tests_unit_idle_test_SOURCES = tests/unit/idle.c
tests_unit_rules_test_SOURCES = tests/unit/rules.c
tests_unit_staging_test_SOURCES = tests/unit/staging.c stage/choice.c
tests_unit_staging_test_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_host_test_SOURCES = tests/unit/host.c
tests_unit_thresholds_test_SOURCES = tests/unit/thresholds.c
tests_unit_judge_test_SOURCES = tests/unit/judge.c
tests_unit_parsers_test_SOURCES = tests/unit/parsers.c tests/fuzz/parsers.c tests/fuzz/parsers.h
if HAVE_VULKAN
check_PROGRAMS += tests/unit/vulkan.test
tests_unit_vulkan_test_SOURCES = tests/unit/vulkan.c backends/vulkan/choices.c
tests_unit_vulkan_test_CPPFLAGS = $(AM_CPPFLAGS) $(VULKAN_CPPFLAGS)
endif
endif

CLI_TESTS = \
	tests/cli/test_failing_calls.py tests/cli/test_backends.py tests/cli/test_bandwidth.py \
	tests/cli/test_cluster.py tests/cli/test_compat.py tests/cli/test_exclude.py \
	tests/cli/test_findings.py tests/cli/test_fleet.py tests/cli/test_formats.py \
	tests/cli/test_hardware.py tests/cli/test_health.py tests/cli/test_input.py \
	tests/cli/test_interruptions.py tests/cli/test_link.py tests/cli/test_numa.py \
	tests/cli/test_nvbandwidth.py tests/cli/test_options.py tests/cli/test_other_tests.py \
	tests/cli/test_output.py tests/cli/test_programs.py tests/cli/test_saved.py \
	tests/cli/test_several_cards.py tests/cli/test_soak.py tests/cli/test_vendors.py \
	tests/cli/test_verdicts.py tests/cli/test_workers.py tests/cli/test_machines.py \
	tests/cli/test_own_troubles.py tests/cli/test_paths.py tests/cli/test_working_nodes.py \
	tests/cli/test_load.py tests/cli/test_watch.py tests/cli/test_recorders.py \
	tests/cli/test_recordings.py tests/cli/test_history.py \
	tests/cli/test_vulkan.py tests/cli/test_reserve.py tests/cli/test_slot_cost.py \
	tests/cli/test_open_faults.py tests/cli/test_boards.py tests/cli/test_last_line.py tests/cli/test_deploy.py \
	tests/cli/test_repairs.py tests/cli/test_more_hardware.py tests/cli/test_idle.py \
	tests/cli/test_staging.py
if HAVE_PYTHON
TESTS += $(CLI_TESTS)
endif

# See CONTRIBUTING.md.
EXTRA_PROGRAMS = fuzz
fuzz_SOURCES = tests/fuzz/parsers.c
fuzz_LDADD = libcore.la
fuzz_LDFLAGS = -fsanitize=fuzzer
CLEANFILES += fuzz

EXTRA_DIST += $(CLI_TESTS) tests/cli/harness.py tests/cli/tap.py tests/cli/watching.py \
	tests/data tests/links tests/programs tests/sim/driver.c
