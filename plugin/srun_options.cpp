#include "plugin/srun_options.h"

#include "base/file.h"

namespace swhy::plugin {

std::optional<std::string> option_value(const Strings& options, std::string_view name, char letter)
{
    // srun's letters that take no value, and so may stand before another in one word.
    constexpr std::string_view flags = "EHOQVXZhlsuv";
    std::optional<std::string> value;
    for (std::size_t index = 0; index < options.size(); ++index) {
        const std::string_view word = options[index];
        const std::string next = index + 1 < options.size() ? options[index + 1] : "";
        if (word.starts_with("--")) {
            // getopt takes any unique start of a name; three letters are one for the names asked here.
            const std::string_view given = after(word, "--", "=");
            if (given.size() >= 3 && name.starts_with(given))
                value = contains(word, "=") ? std::string(word.substr(word.find('=') + 1)) : next;
        }
        else if (const std::size_t first = word.find_first_not_of(flags, 1);
                 word.starts_with('-') && first != word.npos && word[first] == letter)
            value = first + 1 < word.size() ? std::string(word.substr(first + 1)) : next;
    }
    return value;
}

std::optional<Seconds> parse_time_option(std::string_view text)
{
    const std::size_t dash = text.find('-');
    const auto parts = split(text.substr(dash + 1), ':');
    Seconds total = dash == text.npos ? 0 : 86400.0 * parse_integer<int>(text.substr(0, dash)).value_or(0);
    Seconds unit = dash != text.npos || parts.size() == 3 ? 3600 : 60;
    for (const std::string_view part : parts) {
        total += unit * parse_integer<int>(part).value_or(0);
        unit /= 60;
    }
    return total > 0 ? std::optional(total) : std::nullopt;
}

Strings own_options(std::size_t command_words)
{
    std::string line = read_head("/proc/self/cmdline", 2 * mebibyte).value_or("");
    if (!line.empty())
        line.pop_back();
    const auto arguments = split(line, '\0');
    if (arguments.size() <= command_words + 1)
        return {};
    return {arguments.begin() + 1, arguments.end() - static_cast<std::ptrdiff_t>(command_words)};
}

} // namespace swhy::plugin
