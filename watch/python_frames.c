#include <python_frames.h>

#include <stdlib.h>
#include <string.h>

/* The offsets of members in one minor version's structs, from its headers. */
typedef struct {
    int minor;
    bool free_threaded;
    int in_thread, in_cframe;        /* the way to the innermost frame; -1 without a C frame */
    int previous, code, instruction; /* in a frame */
    int index_unit;                  /* if the instruction is an index, and no pointer */
    int first_line, file, line_table, bytecode, own_bytecodes; /* in a code object; 0 for none */
    int ascii_text, text, kind_shift;                          /* in a string */
    int gc, collecting; /* in _PyRuntime, which holds these two offsets from 3.13 on */
} layout;

/* clang-format off */
static const layout layouts[] = {
    { 9, false, 24, -1, 24, 32, 104, 1, 40, 104, 120,   0,   0, 48, 72, 2,  0,   0},
    {10, false, 24, -1, 24, 32,  96, 2, 40, 104, 120,   0,   0, 48, 72, 2,  0,   0},
    {11, false, 56,  8, 48, 32,  56, 0, 72, 112, 136, 184,   0, 48, 72, 2,  0,   0},
    {12, false, 56,  0,  8,  0,  56, 0, 68, 112, 136, 192,   0, 40, 56, 2,  0,   0},
    {13, false, 72, -1,  8,  0,  56, 0, 68, 112, 136, 200,   0, 40, 56, 2, 80, 576},
    {13, true,  72, -1,  8,  0,  56, 0, 84, 128, 152, 216,   0, 56, 72, 2, 80, 576},
    {14, false, 72, -1,  8,  0,  56, 0, 68, 112, 136, 208,   0, 40, 56, 2, 88, 656},
    {14, true,  72, -1,  8,  0,  56, 0, 84, 128, 152, 232, 224, 56, 72, 8, 88, 656},
};
/* clang-format on */

enum {
    LAYOUTS = sizeof layouts / sizeof *layouts,
    THREAD_INTERPRETER = 16,
    FRAME_BYTECODE_INDEX = 72,
    REFERENCE_TAGS = 3,
    LARGEST_LINE_TABLE = 16 << 20,
    LARGEST_INTERPRETER = 1 << 16,
};

uint32_t bw_find_python_layout(const char *version, bool free_threaded) {
    char *end = NULL;
    long minor = strncmp(version, "3.", 2) == 0 ? strtol(version + 2, &end, 10) : 0;
    for (uint32_t i = 0; i < LAYOUTS; i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return i + 1;
    return 0;
}

/* Another process may have given any number. */
static const layout *layout_of(const bw_python_memory *memory) {
    return &layouts[(memory->build.layout - 1) % LAYOUTS];
}

/* Of every object. It ends with the object's type. */
static int header_bytes(const layout *l) {
    return l->free_threaded ? 32 : 16;
}

/* These two give 0 for what cannot be read. */
static uint64_t word_at(const bw_python_memory *memory, uint64_t object, int64_t offset) {
    uint64_t word;
    return object && memory->read(memory->context, object + (uint64_t)offset, &word, sizeof word)
               ? word
               : 0;
}

static int32_t int_at(const bw_python_memory *memory, uint64_t object, int64_t offset) {
    int32_t number;
    return object &&
                   memory->read(memory->context, object + (uint64_t)offset, &number, sizeof number)
               ? number
               : 0;
}

/* Before 3.13, the collector's state is found by its pointer to its own youngest generation. */
uint32_t bw_find_collecting_offset(const bw_python_memory *memory, uint64_t runtime,
                                   uint64_t interpreter) {
    enum { GENERATIONS_BYTES = 72, FROM_POINTER_TO_FLAG = 104, SEARCHED_BYTES = 1024 };
    const layout *l = layout_of(memory);
    if (l->gc) {
        uint64_t offset = word_at(memory, runtime, l->gc) + word_at(memory, runtime, l->collecting);
        return offset < LARGEST_INTERPRETER ? (uint32_t)offset : 0;
    }
    for (uint32_t at = GENERATIONS_BYTES; interpreter && at < SEARCHED_BYTES; at += 8)
        if (word_at(memory, interpreter, at) == interpreter + at - GENERATIONS_BYTES)
            return at + FROM_POINTER_TO_FLAG;
    return 0;
}

bool bw_is_collecting_garbage(const bw_python_memory *memory, uint64_t thread_state) {
    return memory->build.collecting_offset &&
           int_at(memory, word_at(memory, thread_state, THREAD_INTERPRETER),
                  memory->build.collecting_offset) == 1;
}

/* A running thread changes its frames, so they are read first, and their code afterwards. */
int bw_read_python_frames(const bw_python_memory *memory, uint64_t thread_state,
                          bw_python_frame frames[BW_MOST_PYTHON_FRAMES]) {
    const layout *l = layout_of(memory);
    uint64_t frame;
    int count = 0;
    if (!memory->read(memory->context, thread_state + (uint64_t)l->in_thread, &frame, sizeof frame))
        return -1;
    if (l->in_cframe >= 0)
        frame = word_at(memory, frame, l->in_cframe);
    while (frame && count < BW_MOST_PYTHON_FRAMES) {
        frames[count++] =
            (bw_python_frame){word_at(memory, frame, l->code) & ~(uint64_t)REFERENCE_TAGS,
                              l->index_unit ? (uint64_t)int_at(memory, frame, l->instruction)
                                            : word_at(memory, frame, l->instruction),
                              l->own_bytecodes ? int_at(memory, frame, FRAME_BYTECODE_INDEX) : 0};
        if (!memory->read(memory->context, frame + (uint64_t)l->previous, &frame, sizeof frame))
            return -1;
    }
    return count;
}

/* A notebook's cells reuse each other's addresses, but not their files' hashes too. */
uint64_t bw_identify_python_frame(const bw_python_memory *memory, const bw_python_frame *frame) {
    const layout *l = layout_of(memory);
    if (word_at(memory, frame->code, header_bytes(l) - 8) != memory->build.code_type)
        return 0;
    uint64_t file = word_at(memory, frame->code, l->file);
    uint64_t hash = bw_mix(frame->code, frame->instruction << 16);
    hash = bw_mix(hash, file + word_at(memory, file, header_bytes(l) + 8));
    return bw_mix(hash, word_at(memory, frame->code, l->line_table)) | 1;
}

/* Gives the bytes that the file system has, which Python holds as UTF-8 with escapes. */
static void read_text(const bw_python_memory *memory, uint64_t string, char *out, size_t room) {
    const layout *l = layout_of(memory);
    uint32_t state = (uint32_t)int_at(memory, string, header_bytes(l) + 16) >> l->kind_shift,
             unit = state & 7;
    bool compact = state & 8, ascii = state & 16;
    uint64_t text = string + (uint64_t)(ascii ? l->ascii_text : l->text);
    const char *end = out + room - 5;
    int32_t left = compact && unit <= 4 ? int_at(memory, string, header_bytes(l)) : 0;
    for (uint32_t c = 0; left > 0 && out < end && memory->read(memory->context, text, &c, unit);
         left--, text += unit) {
        bool is_byte = c < 0x80 || (c >= 0xDC80 && c <= 0xDCFF);
        int more = is_byte ? 0 : 1 + (c >= 0x800) + (c >= 0x10000);
        if (is_byte)
            *out++ = (char)(c ? c : '?');
        else
            *out++ = (char)(0xFF80U >> more | c >> 6 * more);
        while (more-- > 0)
            *out++ = (char)(0x80 | (c >> 6 * more & 0x3F));
    }
    *out = '\0';
}

static int64_t offset_of(const bw_python_memory *memory, const bw_python_frame *frame) {
    const layout *l = layout_of(memory);
    uint64_t start = frame->code + (uint64_t)l->bytecode;
    if (l->index_unit)
        return (int64_t)frame->instruction * l->index_unit;
    if (l->own_bytecodes)
        start = word_at(memory, word_at(memory, frame->code, l->own_bytecodes),
                        8 + 8 * (int64_t)frame->bytecode_index);
    return (int64_t)(frame->instruction - start);
}

/* These give the distance from the function's first line. CPython describes its tables in
 * Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
static int64_t line_in_pairs(const uint8_t *at, const uint8_t *end, int64_t offset, int minor) {
    int64_t line = 0;
    for (; at + 1 < end && offset >= (minor == 9 ? at[0] : 0); at += 2) {
        offset -= at[0];
        line += minor == 9 || at[1] != 0x80 ? (int8_t)at[1] : 0;
    }
    return line;
}

static int64_t signed_varint(const uint8_t *at, const uint8_t *end) {
    int64_t value = 0;
    for (int shift = 0; at < end && shift < 32; shift += 6) {
        value |= (int64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static int64_t line_in_locations(const uint8_t *at, const uint8_t *end, int64_t offset) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    int64_t line = 0;
    for (; at < end && offset >= 0; at++) {
        int form = *at >> 3 & 15;
        if (!(*at & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(at + 1, end);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        offset -= 2 * (int64_t)((*at & 7) + 1);
    }
    return line;
}

/* 0 if it cannot be told. */
static int read_line(const bw_python_memory *memory, const bw_python_frame *frame) {
    const layout *l = layout_of(memory);
    uint64_t table = word_at(memory, frame->code, l->line_table),
             bytes = word_at(memory, table, header_bytes(l));
    uint8_t *copy = bytes < LARGEST_LINE_TABLE ? malloc(bytes + 1) : NULL;
    int64_t line = 0, offset = offset_of(memory, frame);
    if (copy && memory->read(memory->context, table + (uint64_t)header_bytes(l) + 16, copy, bytes))
        line = int_at(memory, frame->code, l->first_line) +
               (l->minor < 11 ? line_in_pairs(copy, copy + bytes, offset, l->minor)
                              : line_in_locations(copy, copy + bytes, offset));
    free(copy);
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}

bool bw_read_python_place(const bw_python_memory *memory, const bw_python_frame *frame,
                          bw_python_place *place) {
    const layout *l = layout_of(memory);
    int name = l->file + 8, qualified = l->minor < 11 ? name : name + 8;
    read_text(memory, word_at(memory, frame->code, l->file), place->file, sizeof place->file);
    read_text(memory, word_at(memory, frame->code, name), place->name, sizeof place->name);
    read_text(memory, word_at(memory, frame->code, qualified), place->qualified,
              sizeof place->qualified);
    place->line = read_line(memory, frame);
    return *place->name;
}

bool bw_is_installed_python(const char *file) {
    static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                        "/lib64/python3.", "/torchinductor_", "<frozen ",
                                        "<shim>",          "<eval_with_key>"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(file, marks[i]))
            return true;
    return strcmp(file, "__init__") == 0;
}
