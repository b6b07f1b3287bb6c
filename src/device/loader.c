#include "device/loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The way from bindir to pkglibdir, so that an install still works when it is moved. */
static const char *relative_module_directory(bw_arena *arena) {
    bw_texts from = bw_split(arena, BW_BINDIR, '/'), to = bw_split(arena, BW_PKGLIBDIR, '/');
    bw_texts steps = {0};
    size_t common = 0;
    while (common < from.count && common < to.count && bw_is(from.items[common], to.items[common]))
        common++;
    for (size_t i = common; i < from.count; i++)
        if (*from.items[i])
            BW_PUSH(arena, steps, "..");
    for (size_t i = common; i < to.count; i++)
        BW_PUSH(arena, steps, to.items[i]);
    return bw_join(arena, &steps, "/");
}

static bw_texts search_path(bw_arena *arena) {
    bw_texts directories = bw_split(arena, bw_or(getenv("BWTEST_BACKEND_PATH"), ""), ':');
    char executable[PATH_MAX];
    if (realpath("/proc/self/exe", executable)) {
        const char *home = dirname(executable);
        BW_PUSH(arena, directories, bw_format(arena, "%s/backends/.libs", home)); /* a build tree */
        BW_PUSH(arena, directories, bw_format(arena, "%s/watch/.libs", home));
        BW_PUSH(arena, directories, bw_format(arena, "%s/stage/.libs", home));
        BW_PUSH(arena, directories,
                bw_format(arena, "%s/%s", home, relative_module_directory(arena)));
    }
    BW_PUSH(arena, directories, BW_PKGLIBDIR);
    return directories;
}

const char *bw_find_installed(bw_arena *arena, const char *file) {
    char real[PATH_MAX];
    bw_texts directories = search_path(arena);
    BW_EACH (directory, directories)
        if (**directory && realpath(bw_format(arena, "%s/%s", *directory, file), real))
            return bw_format(arena, "%s", real);
    return NULL;
}

static void add_module(bw_arena *arena, bw_modules *modules, const char *name, const char *path) {
    BW_EACH (module, *modules)
        if (bw_is(module->name, name))
            return;
    BW_PUSH(arena, *modules, (bw_module){.name = name, .path = path});
}

static void add_directory(bw_arena *arena, bw_modules *modules, const char *directory) {
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *file = entry->d_name;
        int length = (int)strlen(file) - (int)strlen("bwtest-.so");
        if (length > 0 && strncmp(file, "bwtest-", 7) == 0 && bw_is(file + 7 + length, ".so"))
            add_module(arena, modules, bw_format(arena, "%.*s", length, file + 7),
                       bw_format(arena, "%s/%s", directory, file));
    }
    closedir(listing);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const bw_module *)a)->name, ((const bw_module *)b)->name);
}

bw_modules bw_find_modules(bw_arena *arena) {
    bw_modules modules = {0};
    bw_texts directories = search_path(arena), shipped = bw_split(arena, BW_SHIPPED_BACKENDS, ',');
    BW_EACH (directory, directories)
        add_directory(arena, &modules, *directory);
    BW_EACH (name, shipped)
        add_module(arena, &modules, *name, NULL);
    BW_EACH (module, modules) {
        module->is_fallback = bw_is(module->name, "vulkan");
        while (module->rank < shipped.count && !bw_is(shipped.items[module->rank], module->name))
            module->rank++;
    }
    if (modules.items)
        qsort(modules.items, modules.count, sizeof *modules.items, by_name);
    return modules;
}

static bool is_whole(const bw_module *module) {
    const bw_backend *api = &module->api;
    return api->start && api->stop && api->describe && api->supports && api->open && api->close &&
           api->free_bytes && api->allocate && api->release && api->map && api->unmap &&
           api->queue_create && api->queue_destroy && api->copy && api->flush && api->wait &&
           api->mark_create && api->mark_destroy && api->await && api->elapsed &&
           bw_module_has(module, BW_MEM_DEVICE) && bw_module_has(module, BW_MEM_PAGEABLE) &&
           (!bw_module_has(module, BW_OP_KERNELS) || (api->load_kernels && api->launch)) &&
           (!bw_module_has(module, BW_OP_MIGRATE) || api->migrate) &&
           (!bw_module_has(module, BW_OP_SLICE) || api->slice) &&
           (!bw_module_has(module, BW_OP_COPY_BATCH) || api->copy_batch) &&
           (!bw_module_has(module, BW_OP_LAUNCH_PAIR) || api->launch_pair) &&
           (!bw_module_has(module, BW_OP_SLOWEST_FILL) || api->slowest_fill) &&
           (!bw_module_has(module, BW_OP_PEER) || api->enable_peer);
}

static bw_status load(bw_module *module, bw_error *error) {
    if (!module->path)
        return BW_FAIL(
            error, BW_NO_DEVICE,
            "its module bwtest-%s.so is missing; build with --with-%s, or name its directory in BWTEST_BACKEND_PATH",
            module->name, module->name);
    void *library = dlopen(module->path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return BW_FAIL(error, BW_FAILED,
                       "its module cannot be loaded (%s); install what is missing, or rebuild it",
                       dlerror());
    const bw_backend *exported = dlsym(library, "bwtest_backend");
    if (!exported)
        return BW_FAIL(error, BW_FAILED, "%s exports no bwtest_backend; remove or rebuild it",
                       module->path);
    if (exported->abi != BW_ABI)
        return BW_FAIL(error, BW_FAILED,
                       "%s has plugin ABI %u, and this bwtest needs %d; rebuild the module",
                       module->path, exported->abi, BW_ABI);
    memcpy(&module->api, exported, BW_MIN((size_t)exported->struct_bytes, sizeof module->api));
    if (!is_whole(module))
        return BW_FAIL(error, BW_FAILED, "%s lacks primitives that it must have; rebuild it",
                       module->path);
    return module->api.start(&module->runtime, &module->device_count, error);
}

void bw_start_module(bw_arena *arena, bw_module *module) {
    if (module->tried)
        return;
    bw_error error = {""};
    module->tried = true;
    module->status = load(module, &error);
    if (module->status != BW_OK)
        module->device_count = 0;
    if (error.message[0])
        module->message = bw_format(arena, "%s", error.message);
}

void bw_stop_module(bw_module *module) {
    if (module->tried && module->status == BW_OK)
        module->api.stop(module->runtime);
    module->tried = false;
}
