/* What Overspill needs to know about x86-64 under Linux and glibc. Include arch.h, not this. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64
/* Where the dynamic loader looks for a library last. */
#define ARCH_LIBRARY_FOLDERS                                                                       \
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"

#define PAGE_BYTES ((size_t)4096)
#define HUGE_PAGE_BYTES ((size_t)2 << 20)
/* Half of a process's addresses: a valid length, but no mapping can grow to it in place. */
#define ARCH_IMPOSSIBLE_MAPPING_BYTES ((size_t)1 << 46)

/* Symbol versions that every glibc has for this processor. */
#define ARCH_DLSYM_VERSION "GLIBC_2.2.5"
#define ARCH_PTHREAD_COND_VERSION "GLIBC_2.3.2" /* 2.2.5's has another pthread_cond_t */

/* System calls that newer processors do not have. A port without them defines these as -1. */
#define ARCH_SYS_FORK SYS_fork
#define ARCH_SYS_DUP2 SYS_dup2
#define ARCH_SYS_EPOLL_WAIT SYS_epoll_wait

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* A system call that a traced thread has stopped in, or just after. */
struct arch_call {
    long number, arguments[6], result;
    uintptr_t stack;
};

/* False if it was in none. */
bool arch_traced_call(int tid, struct arch_call *call);
void arch_set_traced_result(int tid, long result);

/* Whether machine code makes this system call by itself, in the way that compilers write that. */
bool arch_code_makes_call(const char *code, size_t bytes, int number);

/* For each turn of a loop that spins on a lock. */
static inline void arch_spin_pause(void)
{
    __builtin_ia32_pause();
}

enum fault_access { ACCESS_UNKNOWN, ACCESS_READ, ACCESS_WRITE, ACCESS_EXECUTE };

/* What a thread was doing when it got SIGSEGV, from the page fault's error code. */
static inline enum fault_access arch_fault_access(const ucontext_t *context)
{
    enum { IS_WRITE = 1 << 1, IS_FETCH = 1 << 4 };
    greg_t code = context->uc_mcontext.gregs[REG_ERR];
    if (code == 0) /* Linux always sets the bit for user mode; gVisor sets none */
        return ACCESS_UNKNOWN;
    return code & IS_FETCH ? ACCESS_EXECUTE : code & IS_WRITE ? ACCESS_WRITE : ACCESS_READ;
}

static inline char *arch_stack_pointer(const ucontext_t *context)
{
    return (char *)context->uc_mcontext.gregs[REG_RSP];
}

/* Whether the function whose return address lies at `return_slot` has this frame from the kernel.
 */
static inline bool arch_is_signal_frame(const ucontext_t *context, const void *return_slot)
{
    return (const void *const *)return_slot + 1 == (const void *)context;
}

typedef void signal_handler(int number, siginfo_t *info, void *context);

/*
 * Copies a signal's frame from the alternate stack to the interrupted one, and calls `enter` there
 * with the other arguments, as the kernel would call a handler.
 */
_Noreturn void arch_move_signal_frame(void (*enter)(int, siginfo_t *, void *, signal_handler *,
                                                    uint64_t),
                                      int number, siginfo_t *info, ucontext_t *context,
                                      signal_handler *handler, uint64_t mask);

/* `top` is aligned to 16 bytes. */
void arch_call_on_stack(void (*function)(void *), void *argument, char *top);

/*
 * Where the calling function's return address lies on the stack. `call` pushes it just below the
 * canonical frame address, and the callers' return addresses lie at higher addresses.
 */
#define RETURN_ADDRESS_SLOT ((const void *const *)__builtin_dwarf_cfa() - 1)

/*
 * Defines an exported function `name` of up to three arguments. It passes them to `choose`, with
 * its return address as a fourth, and jumps to the function that this returns, which so sees the
 * original caller.
 */
#define ARCH_DEFINE_TRAMPOLINE(name, choose)                                                       \
    __asm__(".text\n"                                                                              \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", @function\n" #name ":\n"                                             \
            "    .cfi_startproc\n"                                                                 \
            "    endbr64\n"                                                                        \
            "    sub $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset 24\n"                                                      \
            "    mov %rdi, (%rsp)\n"                                                               \
            "    mov %rsi, 8(%rsp)\n"                                                              \
            "    mov %rdx, 16(%rsp)\n"                                                             \
            "    mov 24(%rsp), %rcx\n"                                                             \
            "    call " #choose "\n"                                                               \
            "    mov (%rsp), %rdi\n"                                                               \
            "    mov 8(%rsp), %rsi\n"                                                              \
            "    mov 16(%rsp), %rdx\n"                                                             \
            "    add $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset -24\n"                                                     \
            "    jmp *%rax\n"                                                                      \
            "    .cfi_endproc\n"                                                                   \
            ".size " #name ", . - " #name "\n")

/* Built with -mavx2, so it may be called only once the processor is known to have that. */
const struct codec_kernels *x86_64_avx2_codec(void);

/* The codec's kernels for this processor's vector unit; NULL if it has none that we use. */
static inline const struct codec_kernels *arch_vector_codec(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") ? x86_64_avx2_codec() : NULL;
}
