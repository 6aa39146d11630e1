/* One unnamed, owner-only file, read and written past the page cache where that is possible. */
#pragma once

#include "base/descriptor.h"

#include <stdint.h>
#include <sys/uio.h>

enum { SECTOR_BYTES = 4096 };

struct spill_file {
    struct descriptor descriptor;
    uint64_t device, inode;
    atomic_bool direct;
};

/* A plain descriptor of such a file, or -errno. */
int spill_file_open_unnamed(const char *folder);

int spill_file_create(struct spill_file *file, const char *folder);
void spill_file_close(struct spill_file *file);

/* A raw close, which no wrapper sees, could hand our number to one of the user's files. */
bool spill_file_is_intact(struct spill_file *file);

/* Sets aside disk blocks. A hint: a later write reports any failure. */
void spill_file_extend(struct spill_file *file, uint64_t offset, uint64_t bytes);
int spill_file_truncate(struct spill_file *file, uint64_t bytes);

/* All or an error; `parts` is used up. Offsets, addresses and lengths are whole sectors. */
int spill_file_write(struct spill_file *file, struct iovec *parts, int count, uint64_t offset);
int spill_file_read(struct spill_file *file, struct iovec *parts, int count, uint64_t offset);

/*
 * For a file that is mapped. What is put is only known to be on the disk after a sync.
 * `direct` saves a copy, and is only for a range that nobody maps. The kernel drops what readahead
 * has cached there, and the sync fails if it could not.
 */
int spill_file_put(struct spill_file *file, const char *data, uint64_t bytes, uint64_t offset,
                   bool direct);
int spill_file_sync(struct spill_file *file);
void spill_file_uncache(struct spill_file *file, uint64_t offset, uint64_t bytes);

/*
 * A loan is a second opening of the file that holds a lock on byte number `loan`. A forked child
 * inherits it, and the kernel drops the lock when the last such child has closed it, run another
 * program or died.
 */
int spill_file_lend(struct spill_file *file, uint32_t loan, struct descriptor *heir);

/* Whether any loan from `first` to `last` is still out. True when in doubt. */
bool spill_file_is_lent(struct spill_file *file, uint32_t first, uint32_t last);

/* In the child: goes on with the opening that spill_file_lend made. */
void spill_file_inherit(struct spill_file *file, struct descriptor *heir);
