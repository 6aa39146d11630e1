/*
 * A host-backed segment that a framework has cached would be reused for hot tensors for ever, and
 * no driver call would tell us. So while there are any, the adapter is asked now and then to flush
 * the cache if one of them is idle. It runs in Python's main thread, between two bytecodes.
 */
#pragma once

/* A caching framework has been given host-backed memory. */
void caches_watch(void);

/* A Python callable that the caller keeps alive, or NULL before the interpreter ends. */
void caches_set_flusher(void *callable);
