/* The messages that explain knows. To add one, add an entry to the table in formats.c. */
#pragma once

#include <stddef.h>

/* From ROLE_WARNING on, a message displaces an earlier one of a lesser role. */
enum role {
    ROLE_CLUE,      /* only gives figures */
    ROLE_PROGRESS,  /* shows that the job is still running */
    ROLE_WARNING,   /* jobs survive it, but it may explain a symptom */
    ROLE_ECHO,      /* reports that another process has died */
    ROLE_EXIT,      /* a launcher says how the job ended */
    ROLE_EXCEPTION, /* an error that may as well be a cause as a consequence */
    ROLE_SYMPTOM,   /* a failure, of which another message may say more */
    ROLE_FAILURE,
};

enum trouble {
    TROUBLE_UNCLEAR,
    TROUBLE_DEVICE,       /* the figures decide between the four causes on a device */
    TROUBLE_MAYBE_DEVICE, /* the same, unless an earlier warning explains it */
    TROUBLE_DEVICE_TAKEN,
    TROUBLE_HOST,
    TROUBLE_UNSPILLABLE_HOST,
    TROUBLE_SHARED_MEMORY,
    TROUBLE_VERSION,
    TROUBLE_OTHER,
};

/*
 * `key`, `then` and `details` see the squeezed log (see window.h), so they ignore case, spaces and
 * line ends. Their named groups set figures (see figures.c).
 */
struct format {
    enum role role;
    enum trouble trouble;
    const char *key;       /* a literal of four characters or more */
    const char *then;      /* a pattern that must match right after the key */
    const char *line;      /* a pattern that the key's line must contain, as it was written */
    const char *unless;    /* one that it must not */
    const char *details;   /* a pattern for figures, sought again and again in what follows */
    const char *framework; /* if the message settles it */
    const char *meaning;   /* this and the next may use {found} and {wanted} */
    const char *fix;
    const char *missing; /* what would settle the cause, if this message cannot */
};

extern const struct format formats[];
extern const size_t format_count;
