// The instruction sets that a compiler may use for -march=native, by the names of /proc/cpuinfo.
#include "base/file.h"
#include "runtime/launch.h"

#include <algorithm>

#ifdef __x86_64__
#include <cpuid.h>
#include <linux/magic.h>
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

#ifdef __x86_64__

enum Word { basic_ecx, leaf7_ebx, leaf7_ecx, leaf7_edx, leaf7_1_eax, extended_ecx, word_count };

struct Feature {
    std::string_view name;
    Word word;
    int bit;
};

// The most telling first, since a message names only a few.
constexpr Feature features[] = {
    {"avx512f", leaf7_ebx, 16},       {"avx2", leaf7_ebx, 5},
    {"avx", basic_ecx, 28},           {"fma", basic_ecx, 12},
    {"avx512vl", leaf7_ebx, 31},      {"avx512bw", leaf7_ebx, 30},
    {"avx512dq", leaf7_ebx, 17},      {"avx512cd", leaf7_ebx, 28},
    {"avx512ifma", leaf7_ebx, 21},    {"avx512vbmi", leaf7_ecx, 1},
    {"avx512_vbmi2", leaf7_ecx, 6},   {"avx512_vnni", leaf7_ecx, 11},
    {"avx512_bitalg", leaf7_ecx, 12}, {"avx512_vpopcntdq", leaf7_ecx, 14},
    {"avx512_bf16", leaf7_1_eax, 5},  {"avx512_fp16", leaf7_edx, 23},
    {"avx_vnni", leaf7_1_eax, 4},     {"amx_tile", leaf7_edx, 24},
    {"amx_int8", leaf7_edx, 25},      {"amx_bf16", leaf7_edx, 22},
    {"bmi1", leaf7_ebx, 3},           {"bmi2", leaf7_ebx, 8},
    {"adx", leaf7_ebx, 19},           {"f16c", basic_ecx, 29},
    {"movbe", basic_ecx, 22},         {"sse4_2", basic_ecx, 20},
    {"sse4_1", basic_ecx, 19},        {"ssse3", basic_ecx, 9},
    {"popcnt", basic_ecx, 23},        {"aes", basic_ecx, 25},
    {"pclmulqdq", basic_ecx, 1},      {"sha_ni", leaf7_ebx, 29},
    {"gfni", leaf7_ecx, 8},           {"vaes", leaf7_ecx, 9},
    {"vpclmulqdq", leaf7_ecx, 10},    {"abm", extended_ecx, 5},
    {"sse4a", extended_ecx, 6},       {"fma4", extended_ecx, 16},
    {"xop", extended_ecx, 11},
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
    unsigned values[word_count] = {};
    unsigned unused = 0;
    __cpuid(1, unused, unused, values[basic_ecx], unused);
    unsigned subleaves = 0;
    __get_cpuid_count(7, 0, &subleaves, &values[leaf7_ebx], &values[leaf7_ecx], &values[leaf7_edx]);
    if (subleaves >= 1)
        __cpuid_count(7, 1, values[leaf7_1_eax], unused, unused, unused);
    __cpuid(0x80000001, unused, unused, values[extended_ecx], unused);
    for (const Feature& feature : features)
        if (values[feature.word] >> feature.bit & 1U)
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
