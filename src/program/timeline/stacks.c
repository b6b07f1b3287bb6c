#include "program/timeline/stacks.h"

#include "python_frames.h"
#include "util/index.h"
#include "util/text.h"

#include <stdio.h>

enum {
    MOST_FUNCTIONS = 1 << 15,
    MOST_NODES = 1 << 16,
    MOST_BRANCHES = MOST_NODES / 4 * 3, /* the rest is kept for roots */
    SLOTS = 2 * MOST_NODES,
    MOST_DETAILS = 12, /* frames below the one that a reader would search for */
};

struct bw_stacks {
    bw_arena *arena;
    bw_landmark_finder *find_landmark;
    bw_index function_keys;
    bw_python_function functions[MOST_FUNCTIONS];
    uint32_t count, slots[SLOTS];
    bw_stack_node nodes[MOST_NODES];
};

bw_stacks *bw_new_stacks(bw_arena *arena, bw_landmark_finder *find_landmark) {
    bw_stacks *stacks = bw_alloc(arena, 1, sizeof *stacks);
    stacks->arena = arena;
    stacks->find_landmark = find_landmark;
    stacks->count = 1;
    return stacks;
}

const bw_python_function *bw_add_function(bw_stacks *stacks, const char *file, const char *name,
                                          const char *qualified) {
    bw_arena *arena = stacks->arena;
    char key[sizeof(bw_python_place)];
    size_t number;
    if (snprintf(key, sizeof key, "%s/%s/%s", name, qualified, file) < 0)
        return NULL;
    if (bw_index_find(&stacks->function_keys, key, &number))
        return &stacks->functions[number];
    if (stacks->function_keys.count == MOST_FUNCTIONS)
        return NULL;
    number = bw_index_add(arena, &stacks->function_keys, bw_format(arena, "%s", key));
    stacks->functions[number] = (bw_python_function){bw_format(arena, "%s", file),
                                                     bw_format(arena, "%s", name),
                                                     bw_format(arena, "%s", qualified),
                                                     bw_package_of(arena, file),
                                                     stacks->find_landmark(file, name),
                                                     bw_is_wrapper(file, name),
                                                     bw_is_step(name)};
    return &stacks->functions[number];
}

/* Libraries compile strings, as for a dataclass. Only `python -c` starts from one. */
static bool is_script(const bw_frame *frames, size_t index, size_t count) {
    const bw_python_function *function = frames[index].function;
    if (function->package.origin != BW_SCRIPT || !bw_is(function->file, "<string>"))
        return function->package.origin == BW_SCRIPT;
    return index + 1 == count || frames[index + 1].function->package.origin == BW_SCRIPT;
}

/* The first installed package that a script enters is the user's own, unless it is known or is only
 * being imported. */
size_t bw_find_own_frame(const bw_frame *frames, size_t count) {
    size_t own = count;
    const char *own_package = NULL;
    bool may_enter = true;
    for (size_t i = count; i-- > 0;) {
        bw_package package = frames[i].function->package;
        if (is_script(frames, i, count)) {
            own = i;
            own_package = NULL;
            may_enter = true;
        } else if (package.origin == BW_UNKNOWN_PACKAGE &&
                   (may_enter || bw_is(package.name, own_package))) {
            own = i;
            own_package = package.name;
            may_enter = false;
        } else if (package.origin == BW_FRAMEWORK || package.origin == BW_LIBRARY ||
                   bw_is(frames[i].function->name, "_find_and_load")) {
            may_enter = false;
        }
    }
    return own;
}

static bool is_same_node(const bw_stack_node *a, const bw_stack_node *b) {
    return a->parent == b->parent && a->frame.function == b->frame.function &&
           a->call_site == b->call_site && a->landmark == b->landmark &&
           (a->parent || a->frame.line == b->frame.line);
}

/* Without room for it, this gives its parent. */
static uint32_t add_node(bw_stacks *stacks, bw_stack_node node) {
    uint64_t hash = bw_mix((uintptr_t)node.frame.function, node.parent);
    hash = bw_mix(hash, node.parent ? 0 : (uint64_t)node.frame.line << 16 | node.call_site);
    while (stacks->slots[hash % SLOTS] &&
           !is_same_node(&stacks->nodes[stacks->slots[hash % SLOTS]], &node))
        hash++;
    uint32_t *slot = &stacks->slots[hash % SLOTS];
    if (!*slot && stacks->count >= (node.parent ? MOST_BRANCHES : MOST_NODES))
        return node.parent;
    if (!*slot) {
        node.step = *slot = stacks->count++;
        stacks->nodes[*slot] = node;
    }
    bw_stack_node *found = &stacks->nodes[*slot];
    if (found->line_votes == 0)
        found->frame.line = node.frame.line;
    if (found->frame.line != node.frame.line)
        found->line_votes--;
    else if (found->line_votes < INT32_MAX)
        found->line_votes++;
    return *slot;
}

uint32_t bw_add_native_stack(bw_stacks *stacks, uint16_t call_site) {
    return call_site ? add_node(stacks, (bw_stack_node){.call_site = call_site}) : 0;
}

/* Its index, or `count` if there is none. */
static size_t outermost_landmark(const bw_frame *frames, size_t count, size_t site) {
    if (bw_is(frames->function->name, BW_GARBAGE_COLLECTION))
        return 0;
    for (size_t i = count; i-- > 0;) {
        bw_landmark landmark = frames[i].function->landmark;
        if (landmark.number && (i < site || landmark.covers_user))
            return i;
    }
    return count;
}

/* A framework is searched for what it calls. Any other library is known by where it was entered. */
static bool ends_search(const bw_python_function *function) {
    bw_origin origin = function->package.origin;
    return !function->is_wrapper && (origin == BW_LIBRARY || origin == BW_STANDARD);
}

static uint32_t add_path(bw_stacks *stacks, const bw_frame *frames, size_t count, size_t site,
                         bool is_own) {
    size_t landmark = outermost_landmark(frames, count, site), details = 0;
    bw_stack_node node = {.frame = frames[site], .is_own = is_own};
    bool has_ended = false;
    if (landmark < count)
        node.landmark = (uint16_t)frames[landmark].function->landmark.number;
    if (site && bw_is(frames->function->name, BW_GARBAGE_COLLECTION))
        site = 1; /* any allocation may have started it */
    node.parent = add_node(stacks, node);
    for (size_t i = site; node.parent && i-- > 0 && details < MOST_DETAILS;) {
        node.frame = frames[i];
        node.is_detail = has_ended || (frames[i].function->is_wrapper && i != landmark);
        node.parent = add_node(stacks, node);
        details += has_ended;
        has_ended |= i == landmark || (i < landmark && ends_search(frames[i].function));
    }
    return node.parent;
}

/* Without any code of the user's, the outermost installed package stands in. */
static size_t stand_in_frame(const bw_frame *frames, size_t count) {
    for (size_t i = count; i-- > 0;)
        if (frames[i].function->package.origin >= BW_FRAMEWORK)
            return i;
    return 0;
}

uint32_t bw_add_python_stack(bw_stacks *stacks, const bw_frame *frames, size_t count) {
    if (!count)
        return 0;
    size_t site = bw_find_own_frame(frames, count);
    bool is_own = site < count;
    site = is_own ? site : stand_in_frame(frames, count);
    uint32_t leaf = add_path(stacks, frames, count, site, is_own);
    for (size_t i = site; leaf && i-- > 1;)
        if (frames[i].function->is_step) {
            stacks->nodes[leaf].step = add_path(stacks, frames + i, count - i, site - i, is_own);
            break;
        }
    return leaf;
}

const bw_stack_node *bw_stack_node_of(const bw_stacks *stacks, uint32_t number) {
    return &stacks->nodes[number];
}

uint32_t bw_root_of(const bw_stacks *stacks, uint32_t number) {
    while (stacks->nodes[number].parent)
        number = stacks->nodes[number].parent;
    return number;
}

const bw_python_function *bw_named_function(const bw_stacks *stacks, uint32_t number) {
    while (stacks->nodes[number].is_detail)
        number = stacks->nodes[number].parent;
    return stacks->nodes[number].parent ? stacks->nodes[number].frame.function : NULL;
}
