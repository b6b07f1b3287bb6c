#include "stage/choice.h"

#include <pthread.h>

enum {
    CLASSES = 8, /* each for twice the size of the one before, and the last for all the rest */
    TRIAL_BYTES = 4 << 20,
    TRIAL_SHARE = 32, /* of a larger copy */
    /* The slower way is tried again when the faster has run for this many times what the last try
     * lost. The first tries come sooner, since a program's first copies are the least typical. */
    FIRST_PATIENCE = 2,
    MOST_PATIENCE = 64,
};
/* Staging also takes CPUs, and leaves the data outside the caller's cache. */
#define LEAST_SPEED_UP 1.2
/* A mean, unlike a median, feels the rare copy that waits for a descheduled thread. */
#define NEWEST_WEIGHT 0.25

typedef struct {
    double nanoseconds_per_byte; /* lately; 0 until it has been timed */
    double bytes, nanoseconds;   /* in all */
    unsigned count;
} method;

typedef struct {
    method driver, staged;
    double debt; /* the nanoseconds for which the faster must run before the next try */
    double patience;
    int64_t told_nanoseconds; /* its part of the totals' driver_nanoseconds */
} size_class;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_class classes[2][CLASSES];

static size_class *class_of(bool uploads, size_t bytes) {
    size_t number = 0;
    while (number + 1 < CLASSES && bytes >> (number + 1) >= BW_LEAST_STAGED_BYTES)
        number++;
    return &classes[uploads][number];
}

static bool staging_wins(const size_class *c) {
    return c->staged.nanoseconds_per_byte * LEAST_SPEED_UP < c->driver.nanoseconds_per_byte;
}

size_t bw_bytes_for_driver(bool uploads, size_t bytes) {
    size_t trial = bytes / TRIAL_SHARE > TRIAL_BYTES ? bytes / TRIAL_SHARE : TRIAL_BYTES;
    trial = trial + BW_LEAST_STAGED_BYTES > bytes ? bytes : trial;
    pthread_mutex_lock(&lock);
    const size_class *c = class_of(uploads, bytes);
    size_t for_driver;
    if (!c->driver.count)
        for_driver = trial;
    else if (!c->staged.count)
        for_driver = 0;
    else if (staging_wins(c))
        for_driver = c->debt > 0 ? 0 : trial;
    else
        for_driver = c->debt > 0 ? bytes : 0;
    pthread_mutex_unlock(&lock);
    return for_driver;
}

/* The first time includes waking up and setting up, so the second replaces it. A try of the slower
 * way is rare, so it counts for more. */
static void add_time(size_class *c, method *m, double bytes, double nanoseconds) {
    bool is_staged = m == &c->staged, is_try = is_staged != staging_wins(c);
    const method *other = is_staged ? &c->driver : &c->staged;
    double weight = is_try ? 2 * NEWEST_WEIGHT : NEWEST_WEIGHT;
    if (++m->count <= 2) {
        weight = 1;
        m->bytes = is_staged ? m->bytes : 0;
        m->nanoseconds = is_staged ? m->nanoseconds : 0;
    }
    m->nanoseconds_per_byte += weight * (nanoseconds / bytes - m->nanoseconds_per_byte);
    m->bytes += bytes;
    m->nanoseconds += nanoseconds;
    if (is_staged == staging_wins(c) || !other->count) {
        c->debt -= c->debt > 0 ? nanoseconds : 0;
        return;
    }
    double lost = nanoseconds - bytes * other->nanoseconds_per_byte;
    c->patience = c->patience < FIRST_PATIENCE ? FIRST_PATIENCE : c->patience;
    c->debt = c->patience * (lost > nanoseconds / 4 ? lost : nanoseconds / 4);
    c->patience *= c->patience < MOST_PATIENCE ? 2 : 1;
}

static void note_time(bool uploads, size_t bytes, bool is_staged, size_t part_bytes,
                      uint64_t nanoseconds, bw_staging_totals *totals) {
    pthread_mutex_lock(&lock);
    size_class *c = class_of(uploads, bytes);
    add_time(c, is_staged ? &c->staged : &c->driver, (double)part_bytes, (double)nanoseconds + 1);
    int64_t would_take =
        c->driver.count ? (int64_t)(c->staged.bytes * c->driver.nanoseconds / c->driver.bytes) : 0;
    totals->driver_nanoseconds += would_take - c->told_nanoseconds;
    c->told_nanoseconds = would_take;
    pthread_mutex_unlock(&lock);
}

void bw_note_driver_time(bool uploads, size_t bytes, size_t part_bytes, uint64_t nanoseconds,
                         bw_staging_totals *totals) {
    note_time(uploads, bytes, false, part_bytes, nanoseconds, totals);
}

void bw_note_staged_time(bool uploads, size_t bytes, size_t part_bytes, uint64_t nanoseconds,
                         bw_staging_totals *totals) {
    note_time(uploads, bytes, true, part_bytes, nanoseconds, totals);
    totals->bytes += part_bytes;
    totals->nanoseconds += nanoseconds;
}
