#include "slurm/file_pattern.h"

#include "base/format.h"

namespace swhy::slurm {
namespace {

std::string fill_in(char letter, std::size_t width, const PatternValues& values)
{
    constexpr std::uint32_t no_array_task = 0xfffffffe;
    const RecordKey& key = values.key;
    const auto padded = [&](std::uint32_t number) {
        return format("{:0{}}", number, std::max<std::size_t>(width, 1));
    };
    const auto step = parse_integer<std::uint32_t>(key.step);
    switch (letter) {
    case 'A':
        return padded(key.array_job.value_or(key.job));
    case 'a':
        return padded(key.array_task.value_or(no_array_task));
    case 'J':
        return step ? format("{}.{}", padded(key.job), *step) : padded(key.job);
    case 'j':
        return padded(key.job);
    case 'N':
        return key.node;
    case 'n':
        return padded(values.node_index);
    case 's':
        return step ? padded(*step) : key.step;
    case 't':
        return padded(values.task);
    case 'u':
        return values.user;
    case 'x':
        return values.job_name;
    case '%':
        return "%";
    default:
        return format("%{}", letter);
    }
}

} // namespace

std::string fill_in_pattern(std::string_view pattern, const PatternValues& values)
{
    constexpr std::size_t widest = 10;
    std::string path;
    for (std::size_t next = 0; next < pattern.size(); ++next) {
        const std::size_t letter = pattern.find_first_not_of("0123456789", next + 1);
        if (pattern[next] != '%' || letter == pattern.npos) {
            path += pattern[next];
            continue;
        }
        const auto width = parse_integer<std::size_t>(pattern.substr(next + 1, letter - next - 1));
        path += fill_in(pattern[letter], std::min(width.value_or(0), widest), values);
        next = letter;
    }
    return path;
}

} // namespace swhy::slurm
