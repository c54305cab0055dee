#pragma once

#include <cstddef>

namespace covey {

/// How many of --c0, --c1 and so on the style sheet defines.
inline constexpr std::size_t kColours = 10;

inline constexpr const char* kStyleSheet = R"css(
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --rule: #e1e4e9; --ink: #1b2029; --soft: #5c6573;
  --good: #17753f; --bad: #bf3425; --hit: 42 111 200; --miss: 226 98 22;
  --c0: #2a6fc8; --c1: #e26216; --c2: #1c9a6c; --c3: #9459cf; --c4: #d23f77;
  --c5: #b8930a; --c6: #1aa3c2; --c7: #8a5a3c; --c8: #7ca322; --c9: #737c8a;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #12151a; --card: #1b1f27; --rule: #2e3440; --ink: #e6e9ee; --soft: #9aa4b3;
    --good: #5fcf8f; --bad: #ff8a7a; --hit: 64 136 232; --miss: 232 112 36;
    --c0: #62a3f5; --c1: #f7924d; --c2: #45c497; --c3: #b88af0; --c4: #f273a3;
    --c5: #dfc044; --c6: #56cde8; --c7: #c49473; --c8: #a5cc4c; --c9: #a3acba;
  }
}
* { box-sizing: border-box; margin: 0; print-color-adjust: exact; }
body {
  max-width: 1200px; margin: auto; padding: 28px clamp(12px, 3vw, 28px) 48px;
  background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif;
  overflow-wrap: anywhere;
}
h1 { font-size: 28px; line-height: 1.25; margin: 2px 0 4px; }
h2 { font-size: 18px; margin: 28px 0 10px; }
h3 { font-size: 14px; }
a { color: var(--c0); }
header p, .note, dt, svg, thead th, summary { color: var(--soft); }
section > p { color: var(--soft); margin: -6px 0 10px; }
.kind { font-size: 12px; font-weight: 600; letter-spacing: .06em; text-transform: uppercase; }
.note { font-size: 12.5px; }
.badge {
  padding: 1px 9px; border: 1px solid; border-radius: 1em; color: var(--soft);
  font-size: 12px; font-weight: 600; white-space: nowrap;
}
h1 .badge { position: relative; top: -5px; margin-left: 6px; }
.finished { color: var(--good); }
.diverged, .failed { color: var(--bad); }
main .notice {
  margin: 14px 0 0; padding: 10px 14px; border-left: 3px solid var(--c1); border-radius: 4px;
  background: rgb(var(--miss) / .1); color: var(--ink);
}

.card, .tiles > div {
  padding: 14px 16px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card);
  break-inside: avoid;
}
.tiles, .cards { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 12px; }
.tiles { margin-top: 18px; }
.tiles > div { flex: 1 1 150px; }
.value { font-size: 24px; font-weight: 650; line-height: 1.35; white-space: nowrap; }
.card { flex: 1 1 440px; min-width: 0; }
.stack { flex: 1 1 440px; min-width: 0; display: flex; flex-direction: column; gap: 12px; }
.stack > .card { flex: auto; }
.card > .note { margin-bottom: 8px; }
.chart { flex: 1 1 300px; display: flex; flex-direction: column; }
.chart svg { display: block; width: 100%; max-height: 280px; margin-top: auto; padding-top: 4px; }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; }
.legend span { display: flex; align-items: center; max-width: 100%; }
.faint .swatch { height: 2px; opacity: .5; }
.swatch {
  display: inline-block; flex: none; width: 14px; height: 4px; margin-right: 6px;
  border-radius: 2px; background: currentColor; vertical-align: middle;
}
.upright { height: 13px; margin-right: 6px; border-left: 1px dashed; }
.swatch.none { visibility: hidden; }
.bar {
  display: block; min-width: 44px; height: 8px; border-radius: 4px;
  background: linear-gradient(90deg, currentColor var(--v), var(--rule) 0);
}

bdi { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
h1 bdi { white-space: normal; }
th bdi, td bdi { display: inline-block; max-width: min(12em, 24vw); vertical-align: bottom; }
.scroll { overflow-x: auto; }
table {
  width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums;
}
th, td { padding: 5px 0 5px 14px; font-weight: 400; text-align: right; white-space: nowrap; }
tr > :first-child { padding-left: 0; }
tbody th, .left { text-align: left; }
tbody tr { border-top: 1px solid var(--rule); }
thead th { font-size: 12px; }
.wide { width: 30%; }
.prose { min-width: 14em; text-align: left; white-space: normal; }
.best > * { font-weight: 650; }
details { margin-top: 12px; }
summary { cursor: pointer; }
details[open] summary { margin-bottom: 6px; }
#runs tbody th { min-width: 13em; padding-left: 20px; white-space: normal; }
#runs th bdi { display: inline; white-space: normal; }
#runs .swatch { float: left; margin: 8px 0 0 -20px; }

#confusion { width: auto; margin: auto; font-size: 12px; }
#confusion tr { border: 0; }
#confusion th { padding: 0 8px 0 0; text-align: right; }
#confusion thead th {
  padding: 0 0 6px; color: var(--ink); text-align: center; vertical-align: bottom;
}
#confusion thead bdi { max-width: min(var(--cell), 18vw); }
.turned thead bdi {
  max-height: 8em; writing-mode: vertical-rl; text-orientation: sideways; rotate: 180deg;
}
#confusion .corner { padding-right: 8px; color: var(--soft); text-align: right; }
#confusion td {
  --tint: var(--miss); --v: 0;
  width: var(--cell); height: min(var(--cell) * .8, 56px); min-width: 22px; padding: 0 2px;
  border: 1px solid var(--rule); background: rgb(var(--tint) / var(--v)); text-align: center;
}
#confusion .hit { --tint: var(--hit); font-weight: 650; }

.mistakes { display: grid; grid-template-columns: repeat(9, minmax(0, 1fr)); gap: 14px 12px; }
.mistakes img {
  display: block; width: 100%; aspect-ratio: 1; margin-bottom: 4px; border-radius: 6px;
  background: var(--rule); object-fit: contain; image-rendering: pixelated;
}
.example {
  display: grid; grid-template-columns: repeat(var(--pictures), minmax(0, 1fr)); gap: 4px 8px;
  align-items: end;
}
.example img, .gap i { background: repeating-linear-gradient(45deg, #666 0 2px, #ddd 2px 5px); }
.gap, .scale { color: var(--soft); font-size: 12px; align-self: start; white-space: nowrap; }
.gap i { display: inline-block; width: 12px; height: 12px; margin-right: 5px; vertical-align: -2px; }
.scale { display: flex; flex-wrap: wrap; justify-content: space-between; grid-column: 2 / 4; }
.scale.diverging { grid-column: 4; }
.scale i { width: 100%; height: 8px; border-radius: 2px; }
.example img { display: block; width: 100%; border-radius: 6px; image-rendering: pixelated; }
figcaption { font-size: 12px; line-height: 1.4; }
figcaption > * { display: flex; gap: 4px; white-space: nowrap; }
.wrong { color: var(--bad); }

.settings {
  display: grid; grid-template-columns: repeat(auto-fill, minmax(190px, 1fr)); gap: 0 28px;
}
.settings div {
  display: flex; justify-content: space-between; gap: 16px; padding: 5px 0;
  border-top: 1px solid var(--rule); font-size: 13px;
}
.settings dt { flex: none; }
.settings .long { grid-column: 1 / -1; }

@media (max-width: 1000px) { .mistakes { grid-template-columns: repeat(6, minmax(0, 1fr)); } }
@media (max-width: 600px) {
  .mistakes { grid-template-columns: repeat(3, minmax(0, 1fr)); }
  .card, .tiles > div { padding: 12px; }
  th, td { padding-left: 8px; }
  .wide { display: none; }
  #confusion { font-size: 10.5px; }
  #confusion tbody bdi { max-width: 6em; }
  #confusion td { height: 26px; min-width: 16px; padding: 0 1px; }
}
)css";

}  // namespace covey
