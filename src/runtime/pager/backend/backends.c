#include "runtime/pager/backend/backend.h"

#include "base/sys.h"

/* Best first. */
static const struct {
    enum fault_choice choice;
    const struct fault_backend *backend;
} backends[] = {
    {FAULTS_USERFAULTFD, &backend_userfaultfd},
    {FAULTS_SIGNAL, &backend_signal},
};

const struct fault_backend *backend_start(enum fault_choice choice,
                                          const struct fault_client *client, int *error)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (choice != FAULTS_PROBE && choice != backends[i].choice)
            continue;
        *error = backends[i].backend->start(client);
        if (*error == 0)
            return backends[i].backend;
    }
    return NULL;
}
