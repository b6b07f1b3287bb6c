# BW_WARNINGS: sets WARNING_CFLAGS to the warnings that this compiler knows.
AC_DEFUN([BW_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_MSG_CHECKING([for warning flags])
bw_saved=$CFLAGS
for bw_flag in -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla \
    -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings \
    -Wno-overlength-strings; do
  CFLAGS="$bw_saved -Werror $bw_flag"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
    [WARNING_CFLAGS="$WARNING_CFLAGS $bw_flag"])
done
CFLAGS=$bw_saved
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_MSG_RESULT([$WARNING_CFLAGS])
AC_SUBST([WARNING_CFLAGS])
])

# BW_TRY_LINK(WHAT, CPPFLAGS, LIBS, HEADER, CALL, IF-FOUND)
AC_DEFUN([BW_TRY_LINK], [
AC_MSG_CHECKING([for $1])
bw_cppflags=$CPPFLAGS bw_libs=$LIBS
CPPFLAGS="$CPPFLAGS $2" LIBS="$3 $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$4>]], [[$5;]])],
  [AC_MSG_RESULT([yes]); $6], [AC_MSG_RESULT([no])])
CPPFLAGS=$bw_cppflags LIBS=$bw_libs
])

# BW_NVCC_HOST_FLAGS: writes the builder's flags into a file for nvcc's host compiler, since nvcc
# would split them at commas. Those for C alone, and link-time optimisation, do not suit it.
AC_DEFUN([BW_NVCC_HOST_FLAGS], [
AC_MSG_CHECKING([whether nvcc's host compiler takes the builder's flags])
for bw_flag in $CPPFLAGS ${CXXFLAGS-$CFLAGS}; do
  AS_CASE([$bw_flag], [-Wp,*|-Wa,*], [echo "$bw_flag"], [-W*|-std=*|-flto*|-pedantic*], [], [echo "$bw_flag"])
done >nvcc-host-flags
AS_IF([$NVCC $NVCCFLAGS --compiler-options=@nvcc-host-flags -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1],
  [AC_MSG_RESULT([yes])], [: >nvcc-host-flags; AC_MSG_RESULT([no; set CXXFLAGS for it])])
])

# BW_CUDA: finds nvcc and the static runtime that belongs to it.
AC_DEFUN([BW_CUDA], [
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA backend @<:@default: if found@:>@])],
  [], [with_cuda=auto])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [extra flags for nvcc, such as -ccbin=g++-12])
AC_ARG_VAR([CUDA_ARCH], [the GPUs to compile kernels for @<:@-arch=all-major@:>@])
: "${CUDA_ARCH=-arch=all-major}"
have_cuda=no cuda_summary="no (turned off)"
AS_IF([test "$with_cuda" != no], [
  AS_CASE([$with_cuda],
    [yes|auto], [bw_path=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin:/opt/cuda/bin],
    [bw_path=$with_cuda/bin])
  AC_PATH_PROG([NVCC], [nvcc], [], [$bw_path])
  cuda_summary="no (no CUDA toolkit: nvcc was not found)"
  AS_IF([test -n "$NVCC"], [
    cuda_summary="no (no CUDA 12 or later headers and libcudart_static.a beside $NVCC)"
    bw_root=$(dirname "$(dirname "$(readlink -f "$(command -v "$NVCC")")")")
    for bw_dir in "$bw_root"/targets/"$host_cpu"-linux "$bw_root"/targets/sbsa-linux "$bw_root" /usr; do
      test -f "$bw_dir/include/cuda_runtime_api.h" && break
    done
    # Naming /usr/include as a system directory would break the compiler's own search order.
    test "$bw_dir" = /usr || CUDA_CPPFLAGS="-isystem $bw_dir/include"
    test "$bw_dir" = /usr || CUDA_LIBS="-L$bw_dir/lib64 -L$bw_dir/lib"
    CUDA_LIBS="$CUDA_LIBS -lcudart_static -ldl -lrt -lpthread"
    BW_TRY_LINK([the static CUDA runtime], [$CUDA_CPPFLAGS], [$CUDA_LIBS], [cuda_runtime_api.h],
      [_Static_assert(CUDART_VERSION >= 12000, "too old"); cudaSetDevice(0)], [have_cuda=yes])
  ])
  AS_IF([test "$have_cuda" = yes], [
    AC_MSG_CHECKING([whether nvcc compiles a kernel])
    echo '__global__ void kernel() {}' >conftest.cu
    AS_IF([$NVCC $NVCCFLAGS $CUDA_ARCH -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1],
      [cuda_summary="yes ($NVCC $CUDA_ARCH)"],
      [have_cuda=no cuda_summary="no (nvcc cannot compile; see config.log, and try NVCCFLAGS=-ccbin=COMPILER)"])
    AC_MSG_RESULT([$have_cuda])
    BW_NVCC_HOST_FLAGS
    rm -f conftest.cu conftest.o
  ])
  AS_IF([test "$have_cuda" = no && test "$with_cuda" != auto],
    [AC_MSG_ERROR([--with-cuda was given, but the answer is $cuda_summary])])
])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
])

# BW_OPENCL: finds the headers and the ICD loader.
AC_DEFUN([BW_OPENCL], [
AC_ARG_WITH([opencl],
  [AS_HELP_STRING([--with-opencl@<:@=DIR@:>@], [build the OpenCL backend @<:@default: if found@:>@])],
  [], [with_opencl=auto])
have_opencl=no opencl_summary="no (turned off)" OPENCL_LIBS=-lOpenCL
AS_IF([test "$with_opencl" != no], [
  opencl_summary="no (CL/cl.h or libOpenCL.so is missing; install ocl-icd-opencl-dev or ocl-icd-devel)"
  bw_found=yes
  AS_CASE([$with_opencl], [yes|auto|/usr], [], [
    test -f "$with_opencl/include/CL/cl.h" || bw_found=no
    OPENCL_CPPFLAGS="-isystem $with_opencl/include"
    OPENCL_LIBS="-L$with_opencl/lib64 -L$with_opencl/lib -Wl,-rpath,$with_opencl/lib64:$with_opencl/lib -lOpenCL"])
  BW_TRY_LINK([the OpenCL loader], [-DCL_TARGET_OPENCL_VERSION=200 $OPENCL_CPPFLAGS], [$OPENCL_LIBS],
    [CL/cl.h], [clSVMFree(0, 0)], [have_opencl=$bw_found])
  AS_IF([test "$have_opencl" = yes], [opencl_summary=yes],
    [test "$with_opencl" != auto],
    [AC_MSG_ERROR([--with-opencl was given, but the answer is $opencl_summary])])
])
AC_SUBST([OPENCL_CPPFLAGS])
AC_SUBST([OPENCL_LIBS])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])
])

# BW_VULKAN: finds the headers and the compiler of shaders. The loader is opened at run time.
AC_DEFUN([BW_VULKAN], [
AC_ARG_WITH([vulkan],
  [AS_HELP_STRING([--with-vulkan@<:@=DIR@:>@], [build the Vulkan backend @<:@default: if found@:>@])],
  [], [with_vulkan=auto])
AC_ARG_VAR([GLSLANG], [glslang, the compiler of Vulkan's shaders])
have_vulkan=no vulkan_summary="no (turned off)"
AS_IF([test "$with_vulkan" != no], [
  vulkan_summary="no (Vulkan's headers or glslang are missing; install libvulkan-dev and glslang-tools, or vulkan-headers and glslang)"
  bw_found=yes bw_path=$PATH
  AS_CASE([$with_vulkan], [yes|auto|/usr], [], [
    test -f "$with_vulkan/include/vulkan/vulkan_core.h" || bw_found=no
    VULKAN_CPPFLAGS="-idirafter $with_vulkan/include" bw_path=$with_vulkan/bin:$PATH])
  AC_PATH_PROGS([GLSLANG], [glslangValidator glslang], [], [$bw_path])
  test -n "$GLSLANG" || bw_found=no
  BW_TRY_LINK([Vulkan's headers], [$VULKAN_CPPFLAGS], [], [vulkan/vulkan_core.h],
    [(void)sizeof(VkPhysicalDeviceDriverProperties)], [have_vulkan=$bw_found])
  AS_IF([test "$have_vulkan" = yes], [vulkan_summary=yes],
    [test "$with_vulkan" != auto],
    [AC_MSG_ERROR([--with-vulkan was given, but the answer is $vulkan_summary])])
])
AC_SUBST([VULKAN_CPPFLAGS])
AM_CONDITIONAL([HAVE_VULKAN], [test "$have_vulkan" = yes])
])

# BW_NUMA: finds libnuma.
AC_DEFUN([BW_NUMA], [
AC_ARG_WITH([numa],
  [AS_HELP_STRING([--with-numa], [bind to the GPU's NUMA node with libnuma @<:@default: if found@:>@])],
  [], [with_numa=auto])
have_numa=no
AS_IF([test "$with_numa" != no],
  [BW_TRY_LINK([libnuma], [], [-lnuma], [numa.h], [numa_available()], [have_numa=yes])])
AS_IF([test "$have_numa" = yes],
  [NUMA_LIBS=-lnuma; AC_DEFINE([HAVE_NUMA], [1], [Define if libnuma is used.])],
  [test "$with_numa" = yes], [AC_MSG_ERROR([--with-numa was given, but libnuma is missing])])
AC_SUBST([NUMA_LIBS])
])
