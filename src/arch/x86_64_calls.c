/* System calls that other code makes. */
#include "arch/arch.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

bool arch_traced_call(int tid, struct arch_call *call)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    *call = (struct arch_call){
        .number = (long)r.orig_rax,
        .arguments = {(long)r.rdi, (long)r.rsi, (long)r.rdx, (long)r.r10, (long)r.r8, (long)r.r9},
        .result = (long)r.rax,
        .stack = r.rsp,
    };
    return call->number >= 0;
}

void arch_set_traced_result(int tid, long result)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}

bool arch_code_makes_call(const char *code, size_t bytes, int number)
{
    enum { REACH = 64 }; /* in which the arguments are loaded */
    static const char instruction[] = {0x0F, 0x05};
    char into_eax[1 + sizeof number] = {(char)0xB8};
    char into_rax[2 + sizeof number] = {(char)0xC7, (char)0xC0};
    memcpy(into_eax + 1, &number, sizeof number);
    memcpy(into_rax + 2, &number, sizeof number);
    for (const char *at = code;
         (at = memmem(at, bytes - (size_t)(at - code), instruction, sizeof instruction)); at++) {
        size_t before = at - code < REACH ? (size_t)(at - code) : REACH;
        if (memmem(at - before, before, into_eax, sizeof into_eax) ||
            memmem(at - before, before, into_rax, sizeof into_rax))
            return true;
    }
    return false;
}
