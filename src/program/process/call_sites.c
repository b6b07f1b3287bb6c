#include "program/process/call_sites.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SOURCE_BYTES = 160, LARGEST_SOURCE_FILE = 16 << 20 };

/* What is not the user's own. nvcc links the runtime into the program itself. */
static const char
    watcher
        [] = "*/watch.so",
 runtimes[] = "*/lib@(cuda|cudart|cupti|OpenCL|pocl*|nvidia-*|amdocl*|igdrcl|*OpenCL*|[at]san).so*",
 libraries[] =
     "*/@(@(site|dist)-packages/*|lib@(cu@(blas|dnn|fft|rand|solver|sparse|tensor|file)*|np*|nv*|nccl*|clblast*|opencv*|torch*|c10*|stdc++|c|pthread|gomp|ffi|python*).so*)",
 runtime_functions[] = "@(cuda[A-Z]*|__cudart*|libcudart_static*|_ZN6cudart*|__device_stub*)",
 installed_sources[] = "@(/usr/include|/usr/lib/gcc|/usr/local/include|*/cuda*/include)/*";

static bool fits(const char *pattern, const char *text) {
    return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static const char *source_line(bw_arena *arena, const char *path, int64_t number) {
    struct stat status;
    bool plain = number > 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                 status.st_size <= LARGEST_SOURCE_FILE;
    FILE *file = plain ? fopen(path, "re") : NULL;
    char *line = NULL;
    size_t room = 0;
    while (file && number > 0 && getline(&line, &room, file) >= 0)
        number--;
    const char *start = line && !number ? line + strspn(line, " \t") : "";
    int length = (int)BW_MIN(strcspn(start, "\r\n"), MOST_SOURCE_BYTES);
    while (length > 0 && (start[length] & 0xC0) == 0x80)
        length--;
    const char *text = length ? bw_format(arena, "%.*s", length, start) : NULL;
    free(line);
    if (file)
        (void)fclose(file); /* it was only read */
    return text;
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
    const char *file, *function;
    int64_t number;
} frame;

typedef BW_LIST(frame) frames;

/* The program could have written anything there, so the text is copied and given an end. */
static frames read_frames(bw_site_finder *finder, size_t call_site, char *kind) {
    frames found = {0};
    size_t bytes = finder->shared->call_sites[call_site].bytes,
           offset = finder->shared->call_sites[call_site].offset;
    if (!bytes || bytes > UINT16_MAX || offset > BW_CALL_SITE_TEXT_BYTES - bytes)
        return found;
    const char *at =
        memcpy(bw_alloc(finder->arena, bytes + 4, 1), finder->shared->text + offset, bytes);
    for (*kind = *at++; *at;) {
        const char *function = at + strlen(at) + 1, *number = function + strlen(function) + 1;
        BW_PUSH(
            finder->arena, found,
            ((frame){at, *function ? function : NULL, strtoll(number, NULL, 10) & INT64_MAX >> 8}));
        at = number + strlen(number) + 1;
    }
    return found;
}

static bw_program_site python_site(bw_arena *arena, const frames *stack) {
    const frame *own = stack->items, *inner = stack->count > 1 ? own + 1 : NULL;
    bw_program_site site = {own->file, own->function, own->number, .offset = -1};
    if (inner) {
        const char *package = strstr(inner->file, "-packages/");
        site.library = bw_format(arena, "%s:%lld in %s",
                                 package ? package + strlen("-packages/") : inner->file,
                                 (long long)inner->number, bw_or(inner->function, "?"));
    }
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
        if (fits(runtime_functions, source->function) || fits(installed_sources, source->file))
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
        if (fits(watcher, f->file) || fits(runtimes, f->file))
            continue;
        if (fits(libraries, f->file)) {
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
    char kind = '\0';
    frames stack = finder->known[call_site] ? (frames){0} : read_frames(finder, call_site, &kind);
    if (!stack.count)
        return finder->known[call_site];
    bw_program_site *site = bw_alloc(finder->arena, 1, sizeof *site);
    *site =
        kind == BW_PYTHON_STACK ? python_site(finder->arena, &stack) : native_site(finder, &stack);
    if (!site->file)
        return NULL;
    site->source = source_line(finder->arena, site->file, site->line);
    site->file = from_here(site->file);
    return finder->known[call_site] = site;
}
