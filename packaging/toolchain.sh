# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# The compilers and libraries that the packages are built with.

# CUDA 12 has code for GPUs from Maxwell on, and runs on drivers from 525.
cuda_version=12.9

# Sets `host` (the prefix of the compiler's name), `glibc` (the oldest that the result runs on) and
# `configure_arguments`. Fills the directory of tools if it is empty.
choose_toolchain() { # CPU, DIRECTORY
    cpu=$1 tools=$2
    if [ "$cpu" != x86_64 ] && [ "$cpu" != aarch64 ]; then
        echo "There is no toolchain for '$cpu'; choose x86_64 or aarch64."
        return 2
    fi
    unset LIBRARY_PATH CPATH
    [ -d "$tools/conda-meta" ] || micromamba create -q -y -p "$tools" --override-channels \
        -c conda-forge 'gxx_linux-64=12' 'sysroot_linux-64=2.28' "cuda-version=$cuda_version" \
        cuda-nvcc cuda-cudart-static jansson libnuma ocl-icd opencl-headers patchelf \
        glslang libvulkan-headers
    # These are kept apart, since they bring an iconv.h that is not glibc's.
    [ -d "$tools/other/conda-meta" ] ||
        micromamba create -q -y -p "$tools/other" --override-channels -c conda-forge pip rpm-tools
    # Only libdw's headers are needed, since it is opened at run time.
    [ -d "$tools/libdw/conda-meta" ] ||
        micromamba create -q -y -p "$tools/libdw" --override-channels -c conda-forge --no-deps elfutils
    cppflags="-D_FORTIFY_SOURCE=2 -idirafter $tools/libdw/include"
    configure_arguments=(--with-cuda="$tools")
    "choose_$cpu"
}

choose_x86_64() {
    host=$tools/bin/x86_64-conda-linux-gnu glibc=2.28
    configure_arguments+=(CC="$host-gcc" CPPFLAGS="-isystem $tools/include $cppflags"
        NVCCFLAGS="-ccbin=$host-g++" JANSSON_CFLAGS=' ' JANSSON_LIBS=-ljansson
        LDFLAGS="-L$tools/lib -Wl,-rpath,$tools/lib -Wl,-z,relro,-z,now -static-libgcc")
}

# The compiler and the libraries are Debian's. CUDA's headers are the same for every CPU, and
# NVIDIA publishes its runtime for arm64 as a Python package.
choose_aarch64() {
    local target=$tools/targets/sbsa-linux
    host=aarch64-linux-gnu glibc=2.34
    if [ ! -f "$target/lib/libcudart_static.a" ]; then
        "$tools/other/bin/pip" install -q --root-user-action=ignore --no-deps --only-binary=:all: \
            --platform=manylinux2014_aarch64 --target="$target" "nvidia-cuda-runtime-cu12==$cuda_version.*"
        ln -s ../x86_64-linux/{bin,include,nvvm} nvidia/cuda_runtime/lib "$target"
    fi
    configure_arguments+=(--host="$host" CPPFLAGS="$cppflags" 'LDFLAGS=-Wl,-z,relro,-z,now'
        NVCCFLAGS="-ccbin=$host-g++ -target-dir=sbsa-linux" PKG_CONFIG=pkg-config
        PKG_CONFIG_LIBDIR="/usr/lib/$host/pkgconfig")
}

copy_notices() { # DIRECTORY, and conda-forge's packages
    local package record unpacked
    mkdir -p "$1"
    for package in "${@:2}"; do
        record=$(echo "$tools/conda-meta/$package"-[0-9]*.json)
        unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
        cp -r "$unpacked/info/licenses" "$1/$(basename "$record" .json)"
    done
    chmod -R u=rwX,go=rX "$1"
}

# They stay shared, so that anyone can replace them.
bundle_libraries() { # the root of an install
    local notices=$1/share/doc/bwtest/notices package
    if [ "$cpu" = aarch64 ]; then
        cp -L "/usr/lib/$host"/{libjansson.so.4,libnuma.so.1,libOpenCL.so.1} "$1/lib"
        for package in libjansson4 libnuma1 ocl-icd-libopencl1; do
            cp "/usr/share/doc/$package/copyright" "$notices/$package"
        done
        return
    fi
    cp -L "$tools"/lib/{libjansson.so.4,libnuma.so.1,libOpenCL.so.1} "$1/lib"
    copy_notices "$notices" jansson libnuma ocl-icd
    # conda-forge's loader looks for OpenCL drivers below its own prefix; a node has them in /etc.
    TOOLS=$tools perl -0777 -pi -e \
        's{(\Q$ENV{TOOLS}\E)(/etc/OpenCL/[^\0]*)}{$2 . "\0" x length $1}ge' "$1/lib/libOpenCL.so.1"
}
