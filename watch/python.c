#include "watch/python.h"

#include "watch/libraries.h"
#include "watch/record.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FRAMES = 256 };

/* The offsets of members in one minor version's structs, from its headers. 0 stands for none, apart
 * from `code`. */
typedef struct {
    const char *version;
    bool free_threaded;
    int in_thread, in_cframe;          /* the way to the innermost frame; -1 without a C frame */
    int previous, code, instruction;   /* in a frame */
    int index_unit;                    /* if the instruction is an index, and no pointer */
    int file, bytecode, own_bytecodes; /* in a code object; the function's name follows the file */
    int ascii_text, text, kind_shift;  /* in a string */
} layout;

/* clang-format off */
static const layout layouts[] = {
    {"3.9.",  false, 24, -1, 24, 32, 104, 1, 104,   0,   0, 48, 72, 2},
    {"3.10.", false, 24, -1, 24, 32,  96, 2, 104,   0,   0, 48, 72, 2},
    {"3.11.", false, 56,  8, 48, 32,  56, 0, 112, 184,   0, 48, 72, 2},
    {"3.12.", false, 56,  0,  8,  0,  56, 0, 112, 192,   0, 40, 56, 2},
    {"3.13.", false, 72, -1,  8,  0,  56, 0, 112, 200,   0, 40, 56, 2},
    {"3.13.", true,  72, -1,  8,  0,  56, 0, 128, 216,   0, 56, 72, 2},
    {"3.14.", false, 72, -1,  8,  0,  56, 0, 112, 208,   0, 40, 56, 2},
    {"3.14.", true,  72, -1,  8,  0,  56, 0, 128, 232, 224, 56, 72, 8},
};
/* clang-format on */
enum { FRAME_BYTECODE_INDEX = 72, REFERENCE_TAGS = 3 };

static struct {
    const layout *layout;
    int header_bytes; /* of every object; they end with its type */
    const void *code_type;
    int (*is_running)(void);
    const char *(*this_thread)(void);
    int (*line_of)(const void *code, int offset);
} python;

void bw_find_python(void) {
    const char *(*get_version)(void);
    void *unused;
    if (sizeof(void *) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ ||
        !bw_look_up(RTLD_DEFAULT, "_PyRuntime", &unused) ||
        !bw_look_up(RTLD_DEFAULT, "Py_GetVersion", &get_version) ||
        !bw_look_up(RTLD_DEFAULT, "PyCode_Type", &python.code_type) ||
        !bw_look_up(RTLD_DEFAULT, "Py_IsInitialized", &python.is_running) ||
        !bw_look_up(RTLD_DEFAULT, "PyGILState_GetThisThreadState", &python.this_thread) ||
        !bw_look_up(RTLD_DEFAULT, "PyCode_Addr2Line", &python.line_of))
        return;
    const char *version = get_version();
    bool free_threaded = bw_look_up(RTLD_DEFAULT, "_Py_DecRefShared", &unused);
    bool released = !strchr("abr", version[strspn(version, "0123456789.")]);
    /* Up to 3.12, a build that traces references has larger objects. */
    bool larger =
        strverscmp(version, "3.13") < 0 && bw_look_up(RTLD_DEFAULT, "_Py_ForgetReference", &unused);
    python.header_bytes = free_threaded ? 32 : 16;
    for (const layout *l = layouts; released && !larger && l < layouts + sizeof layouts / sizeof *l;
         l++)
        if (l->free_threaded == free_threaded &&
            strncmp(version, l->version, strlen(l->version)) == 0)
            python.layout = l;
}

static const char *pointer_at(const char *object, ptrdiff_t offset) {
    const char *pointer;
    memcpy((void *)&pointer, object + offset, sizeof pointer);
    return pointer;
}

static int32_t int_at(const char *object, int offset) {
    int32_t number;
    memcpy(&number, object + offset, sizeof number);
    return number;
}

static const char *innermost_frame(void) {
    const layout *l = python.layout;
    const char *thread = l && python.is_running() ? python.this_thread() : NULL;
    const char *frame = thread ? pointer_at(thread, l->in_thread) : NULL;
    return frame && l->in_cframe >= 0 ? pointer_at(frame, l->in_cframe) : frame;
}

/* NULL for the frames that mark a call from C. */
static const char *code_of(const char *frame) {
    const char *code = pointer_at(frame, python.layout->code);
    if (code)
        code -= (uintptr_t)code & REFERENCE_TAGS;
    return code && pointer_at(code, python.header_bytes - 8) == python.code_type ? code : NULL;
}

static int offset_in(const char *frame, const char *code) {
    const layout *l = python.layout;
    if (l->index_unit)
        return int_at(frame, l->instruction) * l->index_unit;
    const char *start = l->own_bytecodes
                            ? pointer_at(pointer_at(code, l->own_bytecodes),
                                         8 + 8 * (ptrdiff_t)int_at(frame, FRAME_BYTECODE_INDEX))
                            : code + l->bytecode;
    return (int)((uintptr_t)pointer_at(frame, l->instruction) - (uintptr_t)start);
}

/* A notebook's cells reuse each other's addresses, but not their files' hashes too. */
uint64_t bw_hash_python_stack(void) {
    uint64_t hash = 0;
    const char *frame = innermost_frame();
    for (int depth = 0; frame && depth < MOST_FRAMES;
         depth++, frame = pointer_at(frame, python.layout->previous)) {
        const char *code = code_of(frame);
        if (!code)
            continue;
        const char *file = pointer_at(code, python.layout->file);
        hash = bw_mix(hash, (uintptr_t)code + ((uint64_t)offset_in(frame, code) << 44));
        hash = bw_mix(hash, (uintptr_t)file + (uintptr_t)pointer_at(file, python.header_bytes + 8));
    }
    return hash;
}

/* Gives the bytes that the file system has, which Python holds as UTF-8 with escapes. */
static void encode(const char *string, char *out, size_t room) {
    const layout *l = python.layout;
    uint32_t state = (uint32_t)int_at(string, python.header_bytes + 16) >> l->kind_shift,
             unit = state & 7;
    bool compact = state & 8, ascii = state & 16;
    const char *text = string + (ascii ? l->ascii_text : l->text), *end = out + room - 5;
    for (int32_t left = compact && unit <= 4 ? int_at(string, python.header_bytes) : 0;
         left > 0 && out < end; left--, text += unit) {
        uint32_t c = 0;
        memcpy(&c, text, unit);
        int more = c < 0x80 || (c >= 0xDC80 && c <= 0xDCFF) ? 0
                   : c < 0x800                              ? 1
                   : c < 0x10000                            ? 2
                                                            : 3;
        *out++ = (char)(!c ? '?' : more ? 0xFF80U >> more | c >> 6 * more : c);
        while (more-- > 0)
            *out++ = (char)(0x80 | (c >> 6 * more & 0x3F));
    }
    *out = '\0';
}

/* Installed packages, the standard library, and code that those generate. */
static bool is_installed(const char *file) {
    static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                        "/lib64/python3.", "/torchinductor_", "<frozen ",
                                        "<shim>",          "<eval_with_key>"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(file, marks[i]))
            return true;
    return strcmp(file, "__init__") == 0;
}

static void add_frame(bw_stack_text *call_site, const char *frame, char file[PATH_MAX]) {
    char function[256];
    const char *code = code_of(frame);
    int line = python.line_of(code, offset_in(frame, code));
    encode(pointer_at(code, python.layout->file), file, PATH_MAX);
    encode(pointer_at(code, python.layout->file + 8), function, sizeof function);
    bw_add_frame(call_site, file, function, line > 0 ? (uint64_t)line : 0);
}

void bw_describe_python_stack(bw_stack_text *call_site) {
    const char *frame = innermost_frame(), *first = NULL, *own = NULL;
    char *file = malloc(PATH_MAX);
    for (int depth = 0; file && frame && !own && depth < MOST_FRAMES;
         depth++, frame = pointer_at(frame, python.layout->previous)) {
        const char *code = code_of(frame);
        if (!code)
            continue;
        encode(pointer_at(code, python.layout->file), file, PATH_MAX);
        first = first ? first : frame;
        own = is_installed(file) ? NULL : frame;
    }
    if (own)
        add_frame(call_site, own, file);
    if (first != own)
        add_frame(call_site, first, file);
    free(file);
}
