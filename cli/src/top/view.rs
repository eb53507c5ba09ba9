//! What `top` shows: a table of states above a table of scripts, one of which scrolls.

use lunatik::Result;
use lunatik::observe::{Column, MAX_ROWS, Overview, ScriptLoad, StateLoad, Usage};
use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Cell, Row, Table};

use crate::console::escape;
use crate::listing::{table, word};

/// Each column that sorts, in order, with its name for `--sort` and its key.
pub const COLUMNS: [(Column, &str, char); 7] = [
    (Column::Name, "name", 'n'),
    (Column::Cpu, "cpu", 'c'),
    (Column::Events, "events", 'e'),
    (Column::Queued, "queued", 'u'),
    (Column::Dropped, "dropped", 'd'),
    (Column::Memory, "memory", 'm'),
    (Column::Peak, "peak", 'p'),
];
const HELP: &str = "q:quit  Tab:table  sort n:name c:cpu e:events u:queue d:drops m:memory p:peak";
/// Of the states, and of the scripts.
const TITLES: [Cells<&str>; 2] = [
    ["STATE", "CPU%", "EVENTS/S", "QUEUE", "DROPS", "MEMORY", "PEAK", "SCRIPTS", "ACTIVITY"],
    ["SCRIPT", "CPU%", "EVENTS/S", "QUEUE", "DROPS", "MEMORY", "PEAK", "TIER", "ACTIVITY"],
];
/// The name has at least its width, and columns that do not fit are left off the end.
const WIDTHS: Cells<u16> = [16, 5, 8, 6, 6, 7, 7, 7, 8];
const WIDEST_NAME: u16 = 48;
/// Rows are asked for in such blocks, so that scrolling seldom waits.
const ROWS_PER_BLOCK: usize = 200;

type Cells<T = String> = [T; 9];

fn short(number: f64, base: f64) -> String {
    let power = (1..=4).rev().find(|&power| number >= base.powi(power)).filter(|_| number >= 10_000.0);
    match power.map(|power| (number / base.powi(power), ["K", "M", "G", "T"][power as usize - 1])) {
        None => format!("{number:.0}"),
        Some((scaled @ ..99.95, unit)) => format!("{scaled:.1}{unit}"),
        Some((scaled, unit)) => format!("{scaled:.0}{unit}"),
    }
}

fn cells(name: String, usage: Option<Usage>, kind: String, activity: String) -> Cells {
    let figures = usage.map(|it| {
        let rate = it.events_per_second;
        let rate = if rate < 100.0 { format!("{rate:.1}") } else { short(rate, 1000.0) };
        let [queued, dropped] = [it.queued, it.dropped].map(|count| short(count as f64, 1000.0));
        let [memory, peak] = [it.memory, it.peak_memory].map(|bytes| short(bytes as f64, 1024.0));
        [format!("{:.1}", it.cpu * 100.0), rate, queued, dropped, memory, peak]
    });
    let [cpu, rate, queued, dropped, memory, peak] = figures.unwrap_or_else(|| ["-"; 6].map(String::from));
    [name, cpu, rate, queued, dropped, memory, peak, kind, activity]
}

fn state_cells(state: &StateLoad) -> Cells {
    cells(state.name.clone(), state.usage, state.scripts.to_string(), word(state.activity))
}

fn script_cells(script: &ScriptLoad) -> Cells {
    let tier = script.tier.replace("interpreter", "interp");
    cells(format!("{}/{}", script.state, script.name), Some(script.usage), tier, word(script.activity))
}

pub fn plain(overview: &Overview) -> String {
    let states = [TITLES[0].map(String::from)].into_iter().chain(overview.states.iter().map(state_cells));
    let titles = [Cells::default(), TITLES[1].map(String::from)];
    table(states.chain(titles).chain(overview.scripts.iter().map(script_cells)))
}

#[derive(Clone, Copy, Default)]
struct Scroll {
    first: usize,
    height: usize,
}

pub struct View {
    overview: Overview,
    pub by: Column,
    /// Why the overview is old.
    pub error: Option<String>,
    /// Of the states, and of the scripts.
    scrolls: [Scroll; 2],
    focus: usize,
}

impl View {
    pub fn new(overview: Overview, by: Column) -> Self {
        Self { overview, by, error: None, scrolls: Default::default(), focus: 1 }
    }

    pub fn update(&mut self, overview: Result<Overview>) {
        self.error = overview.map(|overview| self.overview = overview).err().map(|error| error.to_string());
    }

    pub fn rows_wanted(&self) -> u32 {
        let last = self.scrolls.iter().map(|scroll| scroll.first + 2 * scroll.height).max().unwrap_or(0);
        (last + 1).next_multiple_of(ROWS_PER_BLOCK).min(MAX_ROWS) as u32
    }

    pub fn press(&mut self, key: KeyCode) {
        let Scroll { first, height } = &mut self.scrolls[self.focus];
        match key {
            KeyCode::Up | KeyCode::Char('k') => *first = first.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => *first += 1,
            KeyCode::PageUp => *first = first.saturating_sub(*height),
            KeyCode::PageDown | KeyCode::Char(' ') => *first += *height,
            KeyCode::Home => *first = 0,
            KeyCode::End => *first = MAX_ROWS,
            KeyCode::Tab => self.focus = 1 - self.focus,
            _ => {
                let Some(&(by, ..)) = COLUMNS.iter().find(|(.., letter)| key.is_char(*letter)) else {
                    return;
                };
                (self.by, self.scrolls) = (by, Default::default());
                self.overview.arrange(by, MAX_ROWS);
            }
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let (area, Overview { state_count, script_count, states, scripts }) = (frame.area(), &self.overview);
        let state_rows = (*state_count).min((area.height / 4).into()) as u16;
        let is_tall = u16::from(area.height >= 10);
        let [title, upper, _, lower, help] = area.layout(&Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(is_tall * (state_rows + 1)),
            Constraint::Length(is_tall),
            Constraint::Fill(1),
            Constraint::Length(is_tall),
        ]));
        let mut ranges = Vec::new();
        for ((scroll, area), count) in
            self.scrolls.iter_mut().zip([upper, lower]).zip([state_count, script_count])
        {
            let count = *count as usize;
            scroll.height = area.height.saturating_sub(1).into();
            scroll.first = scroll.first.min(count.min(MAX_ROWS).saturating_sub(scroll.height));
            ranges.push(match scroll.first + scroll.height {
                end if scroll.height > 0 && scroll.height < count => {
                    format!("{}-{end} of {count}", scroll.first + 1)
                }
                _ => count.to_string(),
            });
        }
        let heading = match &self.error {
            Some(error) => Line::from(escape(error, &[]).into_owned()).red().bold(),
            None => {
                Line::from(format!("lunatik top   states: {}   scripts: {}", ranges[0], ranges[1])).bold()
            }
        };
        frame.render_widget(heading, title);
        self.draw_table(frame, upper, 0, states.iter().skip(self.scrolls[0].first).map(state_cells));
        self.draw_table(frame, lower, 1, scripts.iter().skip(self.scrolls[1].first).map(script_cells));
        frame.render_widget(Line::from(HELP).dim(), help);
    }

    fn draw_table(&self, frame: &mut Frame, area: Rect, number: usize, rows: impl Iterator<Item = Cells>) {
        let needed = |count: usize| WIDTHS[..count].iter().map(|width| width + 1).sum::<u16>() - 1;
        let count = (2..=WIDTHS.len()).rev().find(|&count| needed(count) <= area.width).unwrap_or(1);
        let mut widths = WIDTHS[..count].to_vec();
        widths[0] = (WIDTHS[0] + area.width.min(1000) - needed(count)).min(WIDEST_NAME);

        let cell = |(column, text): (usize, &str)| {
            let line = Line::from(escape(text, &[]).into_owned());
            Cell::from(if (1..WIDTHS.len() - 1).contains(&column) { line.right_aligned() } else { line })
        };
        let title = |(column, text): (usize, &str)| match COLUMNS.get(column) {
            Some(&(by, ..)) if by == self.by => cell((column, text)).bold().underlined(),
            _ => cell((column, text)),
        };
        let header = Row::new(TITLES[number].into_iter().take(count).enumerate().map(title));
        let header = if self.focus == number { header.reversed() } else { header.bold() };
        let rows = rows.take(area.height.into()).map(|cells| {
            let row = Row::new(cells.iter().map(String::as_str).take(count).enumerate().map(cell));
            if matches!(&*cells[8], "faulted" | "stuck" | "frozen") { row.red() } else { row }
        });
        let style = if self.error.is_some() { Style::new().dim() } else { Style::new() };
        frame.render_widget(Table::new(rows, widths).header(header).style(style), area);
    }
}
