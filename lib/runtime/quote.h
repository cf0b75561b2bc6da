// A command as one would type it, on one line.
#pragma once

#include "base/text.h"

#include <algorithm>
#include <cctype>

namespace swhy::runtime {

inline std::string quote_word(const std::string& word)
{
    const auto is_plain = [](unsigned char letter) {
        return letter >= 0x80 || std::isalnum(letter) != 0 ||
               std::string_view("%+,-./:=@_").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain))
        return word;
    if (word.find_first_of("\n\t") != std::string::npos) {
        std::string text = "$'";
        for (const char letter : word)
            if (letter == '\n' || letter == '\t')
                text += letter == '\n' ? "\\n" : "\\t";
            else
                text.append(letter == '\\' || letter == '\'' ? "\\" : "") += letter;
        return text + "'";
    }
    if (contains(word, "'") && word.find_first_of("\"$`\\!") == std::string::npos)
        return '"' + word + '"';
    std::string text = "'";
    for (const char letter : word)
        text.append(letter == '\'' ? "'\\'" : "") += letter;
    return text + "'";
}

inline std::string quote_command(Strings command)
{
    for (std::string& word : command)
        word = quote_word(word);
    return join(command, " ");
}

} // namespace swhy::runtime
