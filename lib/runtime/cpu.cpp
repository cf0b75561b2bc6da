// The instruction sets that a compiler may use for -march=native, by the names of /proc/cpuinfo.
#include "base/file.h"
#include "runtime/launch.h"

#include <algorithm>

#if __has_include(<sys/platform/x86.h>)
#ifdef __clang__
#define _Bool bool // NOLINT(bugprone-reserved-identifier): glibc's header uses it, and strict C++ lacks it.
#endif
#include <linux/magic.h>
#include <sys/platform/x86.h>
#include <sys/vfs.h>
#endif

namespace swhy::runtime {
namespace {

Strings listed_features(std::string_view label)
{
    const std::string text = read_value("/proc/cpuinfo", 4 * kibibyte);
    const auto names = words(after(after(text, label), ":"));
    return {names.begin(), names.end()};
}

#ifdef CPU_FEATURE_PRESENT

struct Feature {
    std::string_view name;
    unsigned index;
};

// The most telling first, since a message names only a few.
constexpr Feature features[] = {
    {"avx512f", x86_cpu_AVX512F},
    {"avx2", x86_cpu_AVX2},
    {"avx", x86_cpu_AVX},
    {"fma", x86_cpu_FMA},
    {"avx512vl", x86_cpu_AVX512VL},
    {"avx512bw", x86_cpu_AVX512BW},
    {"avx512dq", x86_cpu_AVX512DQ},
    {"avx512cd", x86_cpu_AVX512CD},
    {"avx512ifma", x86_cpu_AVX512_IFMA},
    {"avx512vbmi", x86_cpu_AVX512_VBMI},
    {"avx512_vbmi2", x86_cpu_AVX512_VBMI2},
    {"avx512_vnni", x86_cpu_AVX512_VNNI},
    {"avx512_bitalg", x86_cpu_AVX512_BITALG},
    {"avx512_vpopcntdq", x86_cpu_AVX512_VPOPCNTDQ},
    {"avx512_bf16", x86_cpu_AVX512_BF16},
    {"avx512_fp16", x86_cpu_AVX512_FP16},
    {"avx_vnni", x86_cpu_AVX_VNNI},
    {"amx_tile", x86_cpu_AMX_TILE},
    {"amx_int8", x86_cpu_AMX_INT8},
    {"amx_bf16", x86_cpu_AMX_BF16},
    {"bmi1", x86_cpu_BMI1},
    {"bmi2", x86_cpu_BMI2},
    {"adx", x86_cpu_ADX},
    {"f16c", x86_cpu_F16C},
    {"movbe", x86_cpu_MOVBE},
    {"sse4_2", x86_cpu_SSE4_2},
    {"sse4_1", x86_cpu_SSE4_1},
    {"ssse3", x86_cpu_SSSE3},
    {"popcnt", x86_cpu_POPCNT},
    {"aes", x86_cpu_AES},
    {"pclmulqdq", x86_cpu_PCLMULQDQ},
    {"sha_ni", x86_cpu_SHA},
    {"gfni", x86_cpu_GFNI},
    {"vaes", x86_cpu_VAES},
    {"vpclmulqdq", x86_cpu_VPCLMULQDQ},
    {"abm", x86_cpu_LZCNT},
    {"sse4a", x86_cpu_SSE4A},
    {"fma4", x86_cpu_FMA4},
    {"xop", x86_cpu_XOP},
};

Strings own_features()
{
    Strings names;
    // Opening the kernel's own /proc/cpuinfo interrupts every core and sleeps 10 ms before Linux 5.19. A
    // file that is mounted over it, as by lxcfs, is cheap and says what this host is meant to offer.
    struct statfs filesystem {};
    if (statfs("/proc/cpuinfo", &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC) {
        const Strings listed = listed_features("\nflags");
        for (const Feature& feature : features)
            if (contains(listed, feature.name))
                names.emplace_back(feature.name);
        return names;
    }
    // The C library has asked already; under a hypervisor, each cpuid instruction is a trap.
    for (const Feature& feature : features)
        if (x86_cpu_present(feature.index))
            names.emplace_back(feature.name);
    return names;
}

#else

Strings own_features()
{
    return listed_features("\nFeatures");
}

#endif

} // namespace

Strings cpu_features()
{
    return own_features();
}

void note_cpu(Record& record)
{
    if (!record.submission || record.submission->cpu_features.empty())
        return;
    const Strings here = cpu_features();
    Strings lacking = here.empty() ? Strings() : record.submission->cpu_features;
    std::erase_if(lacking, [&](const std::string& name) { return contains(here, name); });
    record.runtime.lacking_cpu_features = std::move(lacking);
}

} // namespace swhy::runtime
