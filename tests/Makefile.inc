# Included by Makefile.am. The dummy -rpath makes libtool build modules that are never installed.

check_LTLIBRARIES =
TEST_MODULE_LDFLAGS = $(MODULE_LDFLAGS) -rpath /nowhere

if HAVE_CUDA
check_LTLIBRARIES += tests/sim/bwtest-cuda.la
tests_sim_bwtest_cuda_la_SOURCES = $(CUDA_C_SOURCES) tests/sim/machine.c tests/sim/memory.c \
	tests/sim/nvml.c tests/sim/script.c tests/sim/script.h tests/sim/sim.h tests/sim/streams.c
tests_sim_bwtest_cuda_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_sim_bwtest_cuda_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
endif

if HAVE_OPENCL
check_LTLIBRARIES += tests/sim/opencl-shim.la
tests_sim_opencl_shim_la_SOURCES = tests/sim/opencl_shim.c tests/sim/script.c
tests_sim_opencl_shim_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CPPFLAGS)
tests_sim_opencl_shim_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
endif
