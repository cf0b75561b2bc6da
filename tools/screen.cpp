#include "tools/screen.h"

#include "base/format.h"
#include "base/json.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cwchar>
#include <libsmartcols.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace swhy::tool {
namespace {

constexpr std::size_t label_width = 9;
bool progress_shown = false;

bool uses_colour()
{
    static const bool colour = [] {
        const Environment environment = current_environment();
        return isatty(STDOUT_FILENO) && lookup(environment, "NO_COLOR").empty() &&
               lookup(environment, "TERM") != "dumb";
    }();
    return colour;
}

// Bytes and columns of the first character.
std::pair<std::size_t, std::size_t> first_character(std::string_view text)
{
    std::size_t size = 1;
    while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xc0) == 0x80)
        ++size;
    std::mbstate_t state{};
    wchar_t character = 0;
    const bool known = size > 1 && std::mbrtowc(&character, text.data(), size, &state) == size;
    return {size, known ? std::max(wcwidth(character), 0) : 1};
}

// The space before a `command` that `end` would break, so that it can be copied whole from the next line.
std::size_t before_command(std::string_view text, std::size_t end, std::size_t width)
{
    const std::string_view line = text.substr(0, end);
    if (std::count(line.begin(), line.end(), '`') % 2 == 0)
        return end;
    const std::size_t start = text.rfind(' ', line.rfind('`'));
    const std::size_t close = text.find('`', end);
    if (start == text.npos || start == 0 || close == text.npos)
        return end;
    return width_of(text.substr(start + 1, text.find(' ', close) - start - 1)) <= width ? start : end;
}

// Breaks at spaces. A longer word is broken after a comma or a slash if it has one, or else anywhere.
Strings wrap(std::string_view text, std::size_t width)
{
    Strings lines;
    while (width_of(text) > width) {
        std::size_t fits = 0;
        for (std::size_t used = 0;;) {
            const auto [size, columns] = first_character(text.substr(fits));
            if ((used += columns) > width && fits > 0)
                break;
            fits += size;
        }
        std::size_t end = text.rfind(' ', fits);
        if (end == std::string_view::npos || end == 0) {
            const std::size_t mark = text.find_last_of(",/", fits - 1);
            end = mark != std::string_view::npos && mark > fits / 2 ? mark + 1 : fits;
        }
        else
            end = before_command(text, end, width);
        lines.emplace_back(trim(text.substr(0, end)));
        text = trim(text.substr(end));
    }
    if (!text.empty() || lines.empty())
        lines.emplace_back(text);
    return lines;
}

std::string spaces(std::size_t count)
{
    return std::string(count, ' ');
}

// The columns to print, or the name that is none.
std::pair<std::vector<std::size_t>, std::string> choose(const std::vector<Column>& columns, const Call& call)
{
    std::string wanted = lower(lookup(call.options, "output"));
    std::vector<std::size_t> chosen;
    if (wanted.empty() || wanted.starts_with('+')) {
        for (std::size_t index = 0; index < columns.size(); ++index)
            if (!columns[index].extra)
                chosen.push_back(index);
        wanted.erase(0, 1);
    }
    for (const std::string_view name : split(wanted, ',')) {
        const auto found = std::find_if(columns.begin(), columns.end(), [&](const Column& column) {
            return lower(column.name) == trim(name);
        });
        if (found == columns.end())
            return {{}, std::string(name)};
        chosen.push_back(found - columns.begin());
    }
    return {chosen, ""};
}

// Narrows the widest of the columns that wrap, until the table fits.
std::vector<std::size_t> fit(const Table& table, const std::vector<std::size_t>& chosen)
{
    constexpr std::size_t gap = 2;
    constexpr std::size_t narrowest = 10;
    std::vector<std::size_t> widths;
    std::size_t total = table.indent;
    for (const std::size_t index : chosen) {
        std::size_t width = table.columns[index].name.size();
        for (const Strings& row : table.rows)
            width = std::max(width, width_of(printable(row[index])));
        widths.push_back(table.columns[index].wraps ? std::min(width, screen_width()) : width);
        total += widths.back() + gap;
    }
    for (; total > screen_width() + gap; --total) {
        std::size_t* widest = nullptr;
        for (std::size_t at = 0; at < chosen.size(); ++at)
            if (table.columns[chosen[at]].wraps && widths[at] > (widest ? *widest : narrowest))
                widest = &widths[at];
        if (!widest)
            break;
        --*widest;
    }
    return widths;
}

} // namespace

std::size_t screen_width()
{
    static const std::size_t width = [] {
        winsize size{};
        const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
        return known ? std::clamp<std::size_t>(size.ws_col, 40, 80) : 80;
    }();
    return width;
}

std::size_t width_of(std::string_view text)
{
    std::size_t width = 0;
    while (!text.empty()) {
        const auto [size, columns] = first_character(text);
        width += columns;
        text.remove_prefix(size);
    }
    return width;
}

std::string styled(std::string_view text, Style style)
{
    static constexpr std::string_view codes[] = {"", "1", "2", "31", "33", "32"};
    if (style == Style::plain || text.empty() || !uses_colour())
        return printable(text);
    return format("\x1b[{}m{}\x1b[0m", codes[static_cast<int>(style)], printable(text));
}

void blank_line()
{
    std::putchar('\n');
}

void print_line(const std::string& line)
{
    std::puts(line.substr(0, line.find_last_not_of(' ') + 1).c_str());
}

void headline(std::string_view text, std::string_view right, Style right_style)
{
    const std::size_t room =
        screen_width() - (right.empty() ? 0 : std::min<std::size_t>(width_of(right), 20) + 2);
    const Strings lines = wrap(printable(text), room);
    for (std::size_t index = 0; index + 1 < lines.size(); ++index)
        print_line(styled(lines[index], Style::bold));
    print_line(styled(lines.back(), Style::bold) + spaces(room + 2 - std::min(width_of(lines.back()), room)) +
               styled(right, right_style));
}

void paragraph(std::string_view text, std::size_t indent, Style style)
{
    for (const std::string& line : wrap(printable(text), screen_width() - indent))
        print_line(spaces(indent) + styled(line, style));
}

void labelled(std::string_view label, std::string_view text, Style label_style)
{
    const std::size_t indent = std::max(label_width, 3 + width_of(label));
    std::string margin = "  " + styled(label, label_style) + spaces(indent - 2 - width_of(label));
    for (const std::string& line :
         wrap(printable(text), screen_width() - std::min(indent, screen_width() / 2)))
        print_line(std::exchange(margin, spaces(indent)) + line);
}

void labelled_list(std::string_view label, const Strings& texts, Style label_style)
{
    const std::string continued = spaces(width_of(label));
    for (const std::string& text : texts)
        labelled(&text == texts.data() ? label : continued, text, label_style);
}

Strings texts_of(const Value& list)
{
    Strings texts;
    for (const Value& item : list.items())
        texts.push_back(plain(item));
    return texts;
}

std::string plain(const Value& value)
{
    return value.is_text() || value.is_null() ? value.text() : to_json(value);
}

std::string date_and_time(std::int64_t unix_millis)
{
    const std::time_t seconds = unix_millis / 1000;
    std::tm local{};
    char text[64] = "";
    if (unix_millis > 0 && localtime_r(&seconds, &local))
        std::strftime(text, sizeof text, "%Y-%m-%d %H:%M", &local);
    return text;
}

bool Table::accepts(const Call& call) const
{
    const auto [chosen, unknown] = choose(columns, call);
    if (!chosen.empty())
        return true;
    Strings names;
    for (const Column& column : columns)
        names.push_back(column.name);
    complain(format("there is no column \"{}\"; the columns are {}", unknown, join_and(names)));
    return false;
}

void Table::print(const Call& call) const
{
    const std::vector<std::size_t> chosen = choose(columns, call).first;
    const std::vector<std::size_t> widths = fit(*this, chosen);
    // A script that chooses its columns gets each row whole, on one line.
    const bool whole = (call.has("output") || call.has("noheadings")) && !isatty(STDOUT_FILENO);
    libscols_table* table = scols_new_table();
    scols_table_enable_noheadings(table, call.has("noheadings"));
    scols_table_enable_noencoding(table, 1);
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(table, "  ");
    for (const std::size_t index : chosen)
        scols_table_new_column(table, columns[index].name.c_str(), 0,
                               columns[index].right ? SCOLS_FL_RIGHT : 0);
    for (const Strings& row : rows) {
        std::vector<libscols_line*> lines;
        for (std::size_t at = 0; at < chosen.size(); ++at) {
            const std::string text = printable(row[chosen[at]]);
            Strings parts = whole ? Strings{text} : wrap(text, widths[at]);
            if (one_line_each && parts.size() > 1) {
                Strings shorter = wrap(text, widths[at] - 3);
                parts = {shorter[0] + "..."};
            }
            for (std::size_t part = 0; part < parts.size(); ++part) {
                if (part == lines.size())
                    lines.push_back(scols_table_new_line(table, nullptr));
                scols_line_set_data(lines[part], at, parts[part].c_str());
            }
        }
    }
    char* text = nullptr;
    if (scols_print_table_to_string(table, &text) == 0 && text) {
        bool heading = !call.has("noheadings");
        for (const std::string_view line : split(text, '\n'))
            if (const std::string_view row = line.substr(0, line.find_last_not_of(' ') + 1); !row.empty())
                print_line(spaces(indent) +
                           styled(row, std::exchange(heading, false) ? Style::faint : Style::plain));
    }
    std::free(text);
    scols_unref_table(table);
}

std::vector<Option> with_table_options(std::vector<Option> own)
{
    own.push_back({"-o,--output", "LIST", "The columns to print; +LIST adds to the usual"});
    own.push_back({"-n,--noheadings", "", "Print no headings"});
    return own;
}

void show_progress(void* /*data*/, std::size_t done, std::size_t total)
{
    static const bool on_terminal = isatty(STDERR_FILENO);
    static Seconds next = monotonic_now() + 0.5;
    if (!on_terminal || monotonic_now() < next)
        return;
    next = monotonic_now() + 0.1;
    progress_shown = true;
    const std::string count = total > 0 ? format("{} of {}", done, total) : std::to_string(done);
    std::fprintf(stderr, "\r%-40s", format("swhy: reading {}", count).c_str());
}

void clear_progress()
{
    if (std::exchange(progress_shown, false))
        std::fprintf(stderr, "\r%40s\r", "");
}

} // namespace swhy::tool
