/*
 * The self-test's kernel, one thread a word: to[i] = to[i] * 3 + from[i] + i. It is written for
 * so old a target that every driver compiles it for every card.
 */
#pragma once

#include <stdint.h>

#define MIX_NAME "mix"

static const char mix_ptx[] = ".version 4.0\n"
                              ".target sm_30\n"
                              ".address_size 64\n"
                              ".visible .entry " MIX_NAME "(.param .u64 to, .param .u64 from)\n"
                              "{\n"
                              ".reg .b32 %r<4>;\n"
                              ".reg .b64 %rd<8>;\n"
                              "mov.u32 %r0, %ctaid.x;\n"
                              "mov.u32 %r1, %ntid.x;\n"
                              "mov.u32 %r2, %tid.x;\n"
                              "mad.lo.u32 %r3, %r0, %r1, %r2;\n"
                              "cvt.u64.u32 %rd0, %r3;\n"
                              "ld.param.u64 %rd1, [to];\n"
                              "ld.param.u64 %rd2, [from];\n"
                              "cvta.to.global.u64 %rd1, %rd1;\n"
                              "cvta.to.global.u64 %rd2, %rd2;\n"
                              "mad.lo.u64 %rd3, %rd0, 8, %rd1;\n"
                              "mad.lo.u64 %rd4, %rd0, 8, %rd2;\n"
                              "ld.global.u64 %rd5, [%rd3];\n"
                              "ld.global.u64 %rd6, [%rd4];\n"
                              "mad.lo.u64 %rd7, %rd5, 3, %rd6;\n"
                              "add.u64 %rd7, %rd7, %rd0;\n"
                              "st.global.u64 [%rd3], %rd7;\n"
                              "ret;\n"
                              "}\n";

static inline uint64_t mix_on_cpu(uint64_t to, uint64_t from, uint64_t index)
{
    return to * 3 + from + index;
}
