#include "query/secrets.h"

#include <algorithm>

namespace swhy::query {
namespace {

constexpr std::string_view mask = "[removed]";
constexpr std::string_view ends_of_value = " \t\"'&,;)}";

bool is_name_letter(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '_' || letter == '-' || letter == '.';
}

bool names_a_secret(std::string_view name)
{
    const std::string low = lower(name);
    for (const char* part :
         {"password", "passwd", "passphrase", "secret", "credential", "cookie", "apikey", "authorization"})
        if (contains(low, part))
            return true;
    for (const char* end : {"token", "_key", "-key", "_pass", "-pass", "_pwd", "auth", "jwt"})
        if (low.ends_with(end))
            return true;
    return false;
}

bool has_token_form(std::string_view word)
{
    static constexpr std::string_view prefixes[] = {"AKIA", "ASIA",  "AIza",        "eyJ",    "ghp_",
                                                    "gho_", "ghs_",  "github_pat_", "glpat-", "hf_",
                                                    "sk-",  "xoxb-", "xoxp-"};
    return word.size() >= 20 &&
           std::any_of(std::begin(prefixes), std::end(prefixes),
                       [&](std::string_view prefix) { return word.starts_with(prefix); });
}

// The start and the end of the secret that follows the word which ends at `end`; equal if there is none.
std::pair<std::size_t, std::size_t> secret_after(std::string_view text, std::string_view word,
                                                 std::size_t end)
{
    const auto bounded = [&](std::size_t at) { return std::min(at, text.size()); };
    if (text.substr(end).starts_with("://")) {
        const std::size_t start = end + 3;
        const std::size_t host = text.substr(0, bounded(text.find_first_of("/ \t", start))).rfind('@');
        return {start, host != std::string_view::npos && host > start ? host : start};
    }
    const bool scheme = word == "Bearer" || word == "bearer";
    if (!scheme && !names_a_secret(word))
        return {end, end};
    const std::size_t start = bounded(text.find_first_not_of(" \t\"'=:>", end));
    const std::string_view between = text.substr(end, start - end);
    if (between.empty() ||
        (!scheme && !word.starts_with('-') && between.find_first_of("=:") == std::string_view::npos))
        return {end, end};
    if (between.back() == '"' || between.back() == '\'')
        return {start, bounded(text.find(between.back(), start))};
    // A header's value has spaces in it.
    const bool header = contains(lower(word), "authorization") || lower(word) == "cookie";
    return {start, bounded(text.find_first_of(header                   ? "\"'"
                                              : between.ends_with('=') ? " \t\"'"
                                                                       : ends_of_value,
                                              start))};
}

} // namespace

Redactor::Redactor(const Environment& environment)
{
    for (const auto& [name, value] : environment)
        if (names_a_secret(name) && value.size() >= 6 && !value.starts_with('/'))
            known_.push_back(value);
}

std::string Redactor::clean(std::string_view given)
{
    std::string text(given);
    for (const std::string& secret : known_)
        for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos;
             at += mask.size(), ++removed)
            text.replace(at, secret.size(), mask);

    std::string cleaned;
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t end =
            std::find_if_not(text.begin() + at, text.end(), is_name_letter) - text.begin();
        if (end == at) {
            cleaned += text[at++];
            continue;
        }
        const std::string_view word = std::string_view(text).substr(at, end - at);
        const auto [start, stop] = has_token_form(word) ? std::pair(at, end) : secret_after(text, word, end);
        const bool found = stop > start && text.compare(start, mask.size(), mask) != 0;
        cleaned.append(text, at, (found ? start : end) - at).append(found ? mask : "");
        removed += found ? 1 : 0;
        at = found ? stop : end;
    }
    return cleaned;
}

Strings Redactor::clean_all(const Strings& texts)
{
    Strings cleaned;
    bool in_key = false;
    bool announced = false;
    for (const std::string& text : texts) {
        const bool begins_key = contains(text, "-----BEGIN") && contains(text, "PRIVATE KEY");
        in_key |= begins_key;
        removed += begins_key || announced ? 1 : 0;
        cleaned.push_back(in_key || announced ? std::string(mask) : clean(text));
        in_key &= !contains(text, "-----END");
        announced = text.starts_with('-') && std::all_of(text.begin(), text.end(), is_name_letter) &&
                    names_a_secret(text);
    }
    return cleaned;
}

Value Redactor::clean_json(const Value& value)
{
    if (value.is_text())
        return clean_all({value.text()})[0];
    if (value.is_object()) {
        Value members = Value::object();
        for (const Value::Member& member : value.members()) {
            const bool secret = member.value.is_text() && names_a_secret(member.name);
            removed += secret ? 1 : 0;
            members.add(member.name, secret ? Value(mask) : clean_json(member.value));
        }
        return members;
    }
    if (!value.is_array())
        return value;
    Value items = Value::array();
    Strings texts;
    for (const Value& item : value.items())
        if (item.is_text())
            texts.push_back(item.text());
        else
            items.push(clean_json(item));
    for (std::string& text : clean_all(texts))
        items.push(std::move(text));
    return items;
}

} // namespace swhy::query
