/* Opening a userfaultfd that can do all that the pager needs, which takes Linux 6.8. */
#pragma once

/* A non-blocking descriptor that also gets the kernel's own faults, or -errno. */
long userfaultfd_open(void);
/* 0 if that works for this process, or -errno. */
int userfaultfd_probe(void);
