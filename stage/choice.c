#include "stage/choice.h"

#include "stage/helpers.h"

#include <pthread.h>

enum {
    CLASSES = 8, /* each for twice the size of the one before, and the last for all the rest */
    /* The driver is timed on a quarter of a copy, within these bounds. */
    LEAST_TRIAL_BYTES = 4 << 20,
    MOST_TRIAL_BYTES = 8 << 20,
    /* The first time of each way includes waking up and setting up, so the second replaces it. */
    SETTLED_COUNT = 2,
    /* The slower way is tried again when the faster has run for this many times what the last try
     * lost. The first tries come sooner, since a program's first copies are the least typical. */
    FIRST_PATIENCE = 4,
    MOST_PATIENCE = 64,
};
/* Staging also takes CPUs, and leaves the data outside the caller's cache. */
#define LEAST_SPEED_UP 1.2
/* A mean, unlike a median, feels the rare copy that waits for a descheduled thread. A try of the
 * slower way is rare, so it counts for more. */
#define NEWEST_WEIGHT 0.25
#define TRY_WEIGHT 0.5

typedef struct {
    double nanoseconds_per_byte; /* lately */
    uint64_t count;
} method;

typedef struct {
    method driver, staged;
    double debt; /* the nanoseconds for which the faster must run before the next try */
    double patience;
    double staged_bytes, driver_speeds; /* the second is a sum, in bytes per nanosecond */
    int64_t told_nanoseconds;           /* its part of the totals' driver_nanoseconds */
} size_class;

static struct {
    pthread_mutex_t lock;
    size_class classes[2][CLASSES];
    unsigned under_way[2]; /* by the driver, and staged */
    uint64_t driver_turns; /* counts the ends of its copies */
} timed = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_class *class_of(bool uploads, size_t bytes) {
    size_t number = 0;
    while (number + 1 < CLASSES && bytes >> (number + 1) >= BW_LEAST_STAGED_BYTES)
        number++;
    return &timed.classes[uploads][number];
}

static bool staging_wins(const size_class *c) {
    return c->staged.count < SETTLED_COUNT ||
           c->staged.nanoseconds_per_byte * LEAST_SPEED_UP < c->driver.nanoseconds_per_byte;
}

static size_t trial_bytes(size_t bytes) {
    if (bytes < LEAST_TRIAL_BYTES + BW_LEAST_STAGED_BYTES)
        return bytes;
    if (bytes / 4 < LEAST_TRIAL_BYTES)
        return LEAST_TRIAL_BYTES;
    return bytes / 4 < MOST_TRIAL_BYTES ? bytes / 4 : MOST_TRIAL_BYTES;
}

size_t bw_bytes_for_driver(bool uploads, size_t bytes) {
    size_t for_driver = 0;
    pthread_mutex_lock(&timed.lock);
    const size_class *c = class_of(uploads, bytes);
    if (!staging_wins(c) && c->driver.count)
        for_driver = c->debt > 0 ? bytes : 0;
    else if (!timed.under_way[false] && (!c->driver.count || (c->staged.count && c->debt <= 0)))
        for_driver = trial_bytes(bytes);
    pthread_mutex_unlock(&timed.lock);
    return for_driver;
}

bw_timing bw_begin_timing(bool is_staged, bool uploads, size_t bytes) {
    pthread_mutex_lock(&timed.lock);
    bw_timing timing = {is_staged,
                        uploads,
                        bytes,
                        bw_stage_time(),
                        timed.driver_turns,
                        ++timed.under_way[is_staged]};
    pthread_mutex_unlock(&timed.lock);
    return timing;
}

static void add_time(size_class *c, bool is_staged, double bytes, double nanoseconds) {
    method *own = is_staged ? &c->staged : &c->driver;
    const method *other = is_staged ? &c->driver : &c->staged;
    double weight = is_staged == staging_wins(c) ? NEWEST_WEIGHT : TRY_WEIGHT;
    weight = ++own->count <= SETTLED_COUNT ? 1 : weight;
    own->nanoseconds_per_byte += weight * (nanoseconds / bytes - own->nanoseconds_per_byte);
    if (is_staged == staging_wins(c) || !other->count) {
        c->debt -= c->debt > 0 ? nanoseconds : 0;
        return;
    }
    double lost = nanoseconds - bytes * other->nanoseconds_per_byte;
    c->patience = c->patience < FIRST_PATIENCE ? FIRST_PATIENCE : c->patience;
    c->debt = c->patience * (lost > nanoseconds / 4 ? lost : nanoseconds / 4);
    c->patience *= c->patience < MOST_PATIENCE ? 2 : 1;
}

/* The driver's speed is the mean of its trials, without the first once there are more. */
static void tell_driver_time(size_class *c, bw_staging_totals *totals) {
    uint64_t trials = c->driver.count < SETTLED_COUNT ? c->driver.count : c->driver.count - 1;
    double nanoseconds_per_byte =
        trials ? (double)trials / c->driver_speeds : c->staged.nanoseconds_per_byte;
    int64_t would_take = (int64_t)(c->staged_bytes * nanoseconds_per_byte);
    totals->driver_nanoseconds += would_take - c->told_nanoseconds;
    c->told_nanoseconds = would_take;
}

/* Copies that run side by side share their time. A staged one that the driver's has held up says
 * nothing against staging. */
void bw_end_timing(const bw_timing *timing, size_t moved_bytes, bw_staging_totals *totals) {
    pthread_mutex_lock(&timed.lock);
    size_class *c = class_of(timing->uploads, timing->bytes);
    double sharers = (timing->sharers + timed.under_way[timing->is_staged]--) / 2.0;
    double bytes = (double)moved_bytes,
           nanoseconds = (double)(bw_stage_time() - timing->began + 1) / sharers;
    bool was_held_up = timing->is_staged && staging_wins(c) &&
                       (timed.under_way[false] || timed.driver_turns != timing->driver_turns);
    timed.driver_turns += !timing->is_staged;
    if (moved_bytes && !was_held_up)
        add_time(c, timing->is_staged, bytes, nanoseconds);
    if (moved_bytes && timing->is_staged) {
        c->staged_bytes += bytes;
        totals->bytes += moved_bytes;
        totals->nanoseconds += (uint64_t)nanoseconds;
    } else if (moved_bytes) {
        c->driver_speeds =
            (c->driver.count > SETTLED_COUNT ? c->driver_speeds : 0) + bytes / nanoseconds;
    }
    tell_driver_time(c, totals);
    pthread_mutex_unlock(&timed.lock);
}
