// Standard output for people. Everything here escapes its text, and wraps it to 80 columns or fewer.
#pragma once

#include "base/value.h"
#include "tools/command.h"

namespace swhy::tool {

enum class Style { plain, bold, faint, red, yellow, green };

std::size_t screen_width();
// Columns on the screen, of text that is already printable.
std::size_t width_of(std::string_view text);
// Escaped; coloured only on a terminal, and never under NO_COLOR.
std::string styled(std::string_view text, Style style);

void blank_line();
// As it is: `line` must be made of styled() pieces.
void print_line(const std::string& line);
// `right` stands at the right edge of its last line.
void headline(std::string_view text, std::string_view right = "", Style right_style = Style::faint);
void paragraph(std::string_view text, std::size_t indent = 2, Style style = Style::plain);
// "  Try    text", with the text wrapped under itself. An empty label continues the one before.
void labelled(std::string_view label, std::string_view text, Style label_style = Style::bold);
// The label once, and each text on lines of its own.
void labelled_list(std::string_view label, const Strings& texts, Style label_style = Style::bold);

// The texts of a JSON array.
Strings texts_of(const Value& list);
// A text, number or flag as people read it; empty for null.
std::string plain(const Value& value);
// In local time, such as "2026-03-01 14:05".
std::string date_and_time(std::int64_t unix_millis);

struct Column {
    std::string name;   // In capitals.
    bool right = false; // Aligned to the right.
    bool wraps = false; // Gives way where the table is too wide.
    bool extra = false; // Shown only when --output names it.
};

// With the columns that --output chooses, and --noheadings.
struct Table {
    std::vector<Column> columns;
    std::vector<Strings> rows;
    std::size_t indent = 0;
    bool one_line_each = false; // Cut what is too wide, and do not wrap it.

    // False, after a complaint, if --output names a column that there is not.
    bool accepts(const Call& call) const;
    void print(const Call& call) const;
};

// --output and --noheadings, after `own`.
std::vector<Option> with_table_options(std::vector<Option> own = {});

// On standard error if that is a terminal, once a scan has taken half a second.
void show_progress(void* data, std::size_t done, std::size_t total);
void clear_progress();

} // namespace swhy::tool
