#include "program/process/symbols.h"

#include "config.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *bw_demangle(bw_arena *arena, const char *name) {
    typedef char *demangler(const char *name, char *room, size_t *bytes, int *status);
    void *library = name[0] == '_' && name[1] == 'Z' ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    demangler *demangle =
        library ? __extension__(demangler *) dlsym(library, "__cxa_demangle") : NULL;
    char *plain = demangle ? demangle(name, NULL, NULL, &(int){0}) : NULL;
    name = plain ? bw_format(arena, "%s", plain) : name;
    free(plain);
    return name;
}

#ifdef HAVE_ELFUTILS_LIBDWFL_H
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_standard_find_debuginfo) \
    X(dwfl_module_addrname) X(dwfl_module_getsrc) X(dwfl_lineinfo) X(dwfl_line_comp_dir) \
    X(dwfl_module_addrdie) X(dwarf_getscopes) X(dwarf_getscopes_die) X(dwarf_tag) X(dwarf_diename) \
    X(dwarf_attr) X(dwarf_formudata) X(dwarf_getsrcfiles) X(dwarf_filesrc)
/* clang-format on */
#define MEMBER(name) __typeof__(name) *(name);
#define LOAD(name)                                                                                 \
    whole &= (s->name = __extension__(__typeof__(&(name))) dlsym(library, #name)) != NULL;

typedef struct {
    const char *path;
    Dwfl *session;
    Dwfl_Module *module;
} open_module;

struct bw_symbols {
    bw_arena *arena;
    FUNCTIONS(MEMBER)
    Dwfl_Callbacks callbacks;
    BW_LIST(open_module) modules;
};

bw_symbols *bw_open_symbols(bw_arena *arena) {
    void *library = dlopen("libdw.so.1", RTLD_NOW);
    bw_symbols *s = bw_alloc(arena, 1, sizeof *s);
    bool whole = library && unsetenv("DEBUGINFOD_URLS") == 0; /* or it would ask the network */
    if (!whole)
        return NULL;
    FUNCTIONS(LOAD)
    s->arena = arena;
    s->callbacks.find_debuginfo = s->dwfl_standard_find_debuginfo;
    return whole ? s : NULL;
}

static Dwfl_Module *module_at(bw_symbols *s, const char *path) {
    struct stat status;
    BW_EACH (known, s->modules)
        if (bw_is(known->path, path))
            return known->module;
    open_module opened = {bw_format(s->arena, "%s", path), s->dwfl_begin(&s->callbacks), NULL};
    if (opened.session && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        opened.module = s->dwfl_report_elf(opened.session, path, path, -1, 0, true);
    if (opened.session && s->dwfl_report_end(opened.session, NULL, NULL) != 0)
        opened.module = NULL;
    BW_PUSH(s->arena, s->modules, opened);
    return opened.module;
}

static void add(bw_symbols *s, bw_source_frames *frames, bw_source_frame frame,
                const char *directory) {
    if (frame.file)
        frame.file = *frame.file == '/' || !directory
                         ? bw_format(s->arena, "%s", frame.file)
                         : bw_format(s->arena, "%s/%s", directory, frame.file);
    frame.function = frame.function ? bw_format(s->arena, "%s", frame.function) : NULL;
    BW_PUSH(s->arena, *frames, frame);
}

static Dwarf_Word number_of(const bw_symbols *s, Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return s->dwarf_formudata(s->dwarf_attr(scope, name, &attribute), &number) == 0 ? number : 0;
}

bw_source_frames bw_frames_at(bw_symbols *symbols, const char *path, uint64_t address) {
    bw_source_frames frames = {0};
    Dwfl_Module *module = module_at(symbols, path);
    if (!module)
        return frames;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = symbols->dwfl_module_addrdie(module, address, &bias), *inner = NULL,
              *scopes = NULL;
    Dwarf_Files *files = NULL;
    Dwfl_Line *line = symbols->dwfl_module_getsrc(module, address);
    const char *directory = line ? symbols->dwfl_line_comp_dir(line) : NULL;
    bw_source_frame frame = {.function = symbols->dwfl_module_addrname(module, address)};
    frame.file = line ? symbols->dwfl_lineinfo(line, NULL, &frame.line, NULL, NULL, NULL) : NULL;
    int count = unit && symbols->dwarf_getsrcfiles(unit, &files, NULL) == 0 &&
                        symbols->dwarf_getscopes(unit, address - bias, &inner) > 0
                    ? symbols->dwarf_getscopes_die(inner, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        int tag = symbols->dwarf_tag(&scopes[i]);
        if (tag == DW_TAG_subprogram) {
            frame.function = bw_or(symbols->dwarf_diename(&scopes[i]), frame.function);
            break;
        }
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        add(symbols, &frames,
            (bw_source_frame){frame.file, symbols->dwarf_diename(&scopes[i]), frame.line},
            directory);
        frame.file = symbols->dwarf_filesrc(files, number_of(symbols, &scopes[i], DW_AT_call_file),
                                            NULL, NULL);
        frame.line = (int)number_of(symbols, &scopes[i], DW_AT_call_line);
    }
    add(symbols, &frames, frame, directory);
    free(inner);
    free(scopes);
    return frames;
}

void bw_close_symbols(bw_symbols *s) {
    for (size_t i = 0; s && i < s->modules.count; i++)
        s->dwfl_end(s->modules.items[i].session);
}
#else
bw_symbols *bw_open_symbols(bw_arena *arena) {
    (void)arena;
    return NULL;
}

bw_source_frames bw_frames_at(bw_symbols *symbols, const char *path, uint64_t address) {
    (void)symbols, (void)path, (void)address;
    return (bw_source_frames){0};
}

void bw_close_symbols(bw_symbols *symbols) {
    (void)symbols;
}
#endif
