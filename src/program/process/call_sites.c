#include "program/process/call_sites.h"

#include "program/process/event_buffer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SOURCE_BYTES = 160, LARGEST_SOURCE_FILE = 16 << 20 };

/* What is not the user's own. nvcc links the runtime into the program itself. */
/* clang-format off */
static const char recorder[] = "*/watch.so";
static const char runtimes[] = "*/lib@(cuda|cudart|cupti|OpenCL*|pocl*|nvidia-*|amdocl*|igdrcl|*OpenCL*|[at]san).so*";
static const char libraries[] = "*/@(@(site|dist)-packages/*|lib@(cu@(blas|dnn|fft|rand|solver|sparse|tensor|file)*|np*|nv*|nccl*|clblast*|opencv*|torch*|c10*|stdc++|c|pthread|gomp|ffi|python*).so*)";
static const char runtime_functions[] = "@(cuda[A-Z]*|__cudart*|libcudart_static*|_ZN6cudart*|__device_stub*|_Z*__device_stub*)";
static const char installed_sources[] = "@(@(/usr/include|/usr/lib/gcc|/usr/local/include|*/cuda*/include)/*|*.cudafe1.stub.c)";
/* clang-format on */

static bw_texts read_lines(bw_arena *arena, const char *path) {
    struct stat status;
    bool plain = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                 status.st_size <= LARGEST_SOURCE_FILE;
    FILE *file = plain ? fopen(path, "re") : NULL;
    bw_texts lines = {0};
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) >= 0;) {
        const char *start = line + strspn(line, " \t");
        int length = (int)BW_MIN(strcspn(start, "\r\n"), MOST_SOURCE_BYTES);
        while (length > 0 && (start[length] & 0xC0) == 0x80)
            length--;
        BW_PUSH(arena, lines, length ? bw_format(arena, "%.*s", length, start) : NULL);
    }
    free(line);
    if (file)
        (void)fclose(file); /* it was only read */
    return lines;
}

static const char *source_line(bw_site_finder *finder, const char *path, int64_t line) {
    if (line <= 0)
        return NULL;
    size_t number = bw_index_add(finder->arena, &finder->source_paths, path);
    if (number >= finder->sources.count)
        BW_PUSH(finder->arena, finder->sources, read_lines(finder->arena, path));
    const bw_texts *lines = &finder->sources.items[number];
    return (size_t)line <= lines->count ? lines->items[line - 1] : NULL;
}

/* So that the sites of two checkouts can be compared. */
static const char *from_here(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    if (length > 1 && strncmp(path, here, length) == 0 && path[length] == '/')
        path += length + 1;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return path;
}

/* In Python, the number is a line. */
typedef struct {
    const char *file, *function, *qualified;
    int64_t number;
} frame;

typedef BW_LIST(frame) frames;

static frames read_frames(bw_arena *arena, const bw_event_buffer *shared, size_t call_site,
                          bool *is_python) {
    frames found = {0};
    size_t bytes, name_bytes;
    const char *text = bw_shared_text(arena, shared, &shared->call_sites[call_site], &bytes);
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, text + at, sizeof word);
        if (!at) {
            *is_python = word == BW_PYTHON_STACK;
            continue;
        }
        const bw_text_entry *name = &shared->names[(word >> BW_FRAME_NAME_SHIFT) % BW_MOST_NAMES];
        const char *file = bw_shared_text(arena, shared, name, &name_bytes),
                   *function = file + strlen(file) + 1;
        if (*file)
            BW_PUSH(arena, found,
                    ((frame){file, function, function + strlen(function) + 1,
                             (int64_t)(word % (UINT64_C(1) << BW_FRAME_NAME_SHIFT))}));
    }
    return found;
}

typedef BW_LIST(bw_frame) python_frames;

static python_frames as_python(bw_arena *arena, bw_stacks *stacks, const frames *stack) {
    python_frames found = {0};
    BW_EACH (f, *stack) {
        const bw_python_function *function =
            bw_add_function(stacks, f->file, f->function, f->qualified);
        if (function)
            BW_PUSH(arena, found, ((bw_frame){function, (int)(f->number & INT32_MAX)}));
    }
    return found;
}

bw_program_site bw_site_of_frame(bw_site_finder *finder, bw_frame f, bool with_source) {
    return (bw_program_site){from_here(f.function->file), f.function->name, f.line, .offset = -1,
                             .source = with_source ? source_line(finder, f.function->file, f.line)
                                                   : NULL};
}

/* Without any code of the user's, it is the innermost frame. */
static bw_program_site python_site(bw_site_finder *finder, const python_frames *stack) {
    const bw_frame *inner = stack->items;
    size_t own = bw_find_own_frame(stack->items, stack->count) % stack->count;
    if (finder->scripts_only)
        own = inner[stack->count - 1].function->package.origin == BW_SCRIPT ? stack->count - 1 : 0;
    bw_program_site site = bw_site_of_frame(finder, inner[own], true);
    if (own)
        site.library = bw_format(finder->arena, "%s:%d in %s", bw_short_path(inner->function->file),
                                 inner->line, inner->function->name);
    return site;
}

/* False if the frame is the runtime's. */
static bool native_frame(bw_site_finder *finder, const frame *f, bw_program_site *site) {
    if (!finder->needed_symbols)
        finder->symbols = bw_open_symbols(finder->arena);
    finder->needed_symbols = true;
    bw_source_frames named = finder->symbols
                                 ? bw_frames_at(finder->symbols, f->file, (uint64_t)f->number)
                                 : (bw_source_frames){0};
    *site = (bw_program_site){f->file, NULL, -1, .offset = f->number};
    BW_EACH (source, named) {
        if (bw_matches(runtime_functions, source->function) ||
            bw_matches(installed_sources, source->file))
            continue;
        site->function = source->function;
        if (source->file && source->line > 0)
            *site = (bw_program_site){source->file, source->function, source->line, .offset = -1};
        return true;
    }
    return !named.count;
}

/* A thread that runs only a library's code gets the innermost frame of that. */
static bw_program_site native_site(bw_site_finder *finder, const frames *stack) {
    const frame *library = NULL;
    bw_program_site site = {0};
    BW_EACH (f, *stack) {
        if (bw_matches(recorder, f->file) || bw_matches(runtimes, f->file))
            continue;
        if (bw_matches(libraries, f->file)) {
            library = library ? library : f;
        } else if (native_frame(finder, f, &site)) {
            site.library = library ? basename(library->file) : NULL;
            return site;
        }
    }
    return library ? (bw_program_site){library->file, NULL, -1, .offset = library->number} : site;
}

const bw_program_site *bw_find_site(void *site_finder, size_t call_site) {
    bw_site_finder *finder = site_finder;
    bw_arena *arena = finder->arena, scratch = {0};
    bool is_python = false;
    if (finder->known[call_site])
        return finder->known[call_site];
    frames stack = read_frames(&scratch, finder->shared, call_site, &is_python);
    bw_program_site site = {0};
    if (is_python) {
        python_frames python = as_python(&scratch, finder->stacks, &stack);
        site = python.count ? python_site(finder, &python) : site;
    } else if ((site = native_site(finder, &stack)).file) {
        site.file = bw_format(arena, "%s", site.file);
        site.library = site.library ? bw_format(arena, "%s", site.library) : NULL;
        site.source = source_line(finder, site.file, site.line);
        site.file = from_here(site.file);
    }
    bw_arena_free(&scratch);
    if (site.file)
        finder->known[call_site] = memcpy(bw_alloc(arena, 1, sizeof site), &site, sizeof site);
    return finder->known[call_site];
}

uint32_t bw_stack_of_call_site(bw_site_finder *finder, uint16_t call_site) {
    if (!call_site || finder->stack_numbers[call_site])
        return finder->stack_numbers[call_site];
    bw_arena scratch = {0};
    bool is_python = false;
    frames stack = read_frames(&scratch, finder->shared, call_site, &is_python);
    if (is_python) {
        python_frames python = as_python(&scratch, finder->stacks, &stack);
        finder->stack_numbers[call_site] =
            bw_add_python_stack(finder->stacks, python.items, python.count);
    } else if (stack.count) {
        finder->stack_numbers[call_site] = bw_add_native_stack(finder->stacks, call_site);
    }
    bw_arena_free(&scratch);
    return finder->stack_numbers[call_site];
}
