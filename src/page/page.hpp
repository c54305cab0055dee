#pragma once

#include <string>
#include <vector>

#include "page/chart.hpp"

/// The parts that every report is made of.
namespace covey::page {

struct Setting {
  std::string name, value;
  bool is_default = false;
};

struct Heading {
  std::string kind;  ///< "Training run"
  std::string name;
  std::string status;
  std::string summary;
};

/// A whole HTML file that needs nothing else.
std::string document(const Heading& heading, const Markup& body);

/// Whether there is a file that `document` has made.
bool is_report(const std::string& path);

/// Nothing if it has no content.
Markup section(const char* id, const std::string& title, const Markup& content);
Markup card(const std::string& title, const std::string& note, const Markup& content);
enum class Legend : bool { hidden, shown };
/// Nothing if the chart has no points.
Markup card(const Chart& chart, Legend key = Legend::shown);
/// Of the series that have a name and points.
Markup legend(const std::vector<Chart::Series>& all, const std::optional<Chart::Mark>& mark = {});
/// Cards side by side, as far as they fit.
Markup cards(const std::vector<Markup>& all);
/// A paragraph that stands out.
Markup notice(const std::string& text);
/// A headline figure.
Markup tile(const std::string& label, const std::string& value, const std::string& note);
/// `head` holds cells, and `rows` rows.
Markup table(const char* id, const Markup& head, const Markup& rows);
Markup settings(const std::vector<Setting>& all);

/// A name of the user's, which is cut short to fit and cannot reorder the text around it.
Markup name(const std::string& text);
/// A word such as "finished", in its colour.
Markup badge(const std::string& status);
/// A line that is filled to `share`.
Markup bar(double share, std::size_t colour = 0);
Markup swatch(std::size_t colour);

/// Each gives a dash for NaN.
std::string percent(double share, int decimals = 2);
std::string decimal(double value);
std::string whole(double value);

/// A chart of values that fall towards zero, on a logarithmic scale if they span orders of
/// magnitude.
Chart error_chart(const std::string& title, const Chart::Axis& x,
                  std::vector<Chart::Series> series);

}  // namespace covey::page
