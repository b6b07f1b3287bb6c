/* Memory that a module in someone else's program shares with bwtest. */
#ifndef BW_SHARED_FILE_H
#define BW_SHARED_FILE_H

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Maps the file that the variable names, or gives NULL. Only a sealable file of that size is
 * bwtest's, should another process have taken its number by now. */
static inline void *bw_map_shared_file(const char *variable, size_t bytes) {
    const char *path = secure_getenv(variable);
    int file = path ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat status;
    void *memory = MAP_FAILED;
    if (file < 0)
        return NULL;
    if (fcntl(file, F_GET_SEALS) > 0 && fstat(file, &status) == 0 && status.st_size == (off_t)bytes)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

#endif
