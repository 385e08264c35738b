//! The live view: a table of sites above the selected site's histogram.

use std::ops::ControlFlow;

use anyhow::Result;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Bar, BarChart, Block, Borders, Paragraph, Table, TableState, Wrap};
use spinpark_core::Class;

use super::report::{COLUMNS, Report, Row, TEXT_COLUMNS};
use crate::scrape::{Buckets, SiteId};
use crate::text;

/// The columns that a narrow terminal goes without, first to last.
const SHED: [&str; 5] = ["stuck", "p50", "wasted", "reason", "p99"];
/// Columns are shed to keep this much of each site's label.
const MIN_SITE_WIDTH: usize = 16;
const BAR_WIDTH: u16 = 7;
const PAGE: u16 = 10;

/// What is on the screen.
pub struct View {
    source: String,
    report: Report,
    table: TableState,
    /// Why the last scrape failed. The report is then an older one.
    error: Option<String>,
}

impl View {
    /// A view of `report`, with its first site selected.
    pub fn new(source: &str, report: Report) -> Self {
        Self {
            source: text::printable(source),
            report,
            table: TableState::new().with_selected(0),
            error: None,
        }
    }

    /// Takes the next report. The selection follows its site as the order changes.
    pub fn update(&mut self, report: Result<Report>) {
        self.error = report.as_ref().err().map(text::error_line);
        if let Ok(report) = report {
            let find = |old: &Row| report.sites.iter().position(|row| row.id == old.id);
            let index = self.selected().and_then(find);
            self.table.select(index.or(Some(0)));
            self.report = report;
        }
    }

    /// Acts on a key, and breaks if it asks to quit.
    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            _ if key.is_release() => {}
            KeyCode::Char('c') if control => return ControlFlow::Break(()),
            KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
            KeyCode::Char('j') | KeyCode::Down => self.table.select_next(),
            KeyCode::Char('k') | KeyCode::Up => self.table.select_previous(),
            KeyCode::Char('g') | KeyCode::Home => self.table.select_first(),
            KeyCode::Char('G') | KeyCode::End => self.table.select_last(),
            KeyCode::PageDown => self.table.scroll_down_by(PAGE),
            KeyCode::PageUp => self.table.scroll_up_by(PAGE),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Draws the whole screen.
    pub fn draw(&mut self, frame: &mut Frame) {
        let chart_height = (frame.area().height / 2).min(10);
        let [title, summary, table, chart, footer] = frame.area().layout(&Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(2),
            Constraint::Fill(1),
            Constraint::Length(chart_height),
            Constraint::Length(1),
        ]));
        let heading = format!("spinpark top  {}", self.source);
        frame.render_widget(Line::raw(heading).bold(), title);
        let state = Paragraph::new(self.report.summary()).wrap(Wrap { trim: true });
        frame.render_widget(state, summary);
        let sites = site_table(&self.report, table.width);
        frame.render_stateful_widget(sites, table, &mut self.table);
        match self.selected() {
            Some(row) => draw_histogram(frame, row, chart),
            None => frame.render_widget(Line::raw("No site has waited yet."), chart),
        }
        let keys = "↑ ↓ select   q quit   locks first, idle waits last and dimmed".dim();
        let error = self.error.as_ref();
        let status = error.map_or(keys, |error| format!("Retrying. {error}").red());
        frame.render_widget(Line::from(status), footer);
    }

    fn selected(&self) -> Option<&Row> {
        self.report.sites.get(self.table.selected()?)
    }
}

fn site_table(report: &Report, width: u16) -> Table<'static> {
    let mut cells: Vec<_> = report.sites.iter().map(Row::cells).collect();
    let widest = |column: usize| {
        let widths = cells.iter().map(|row| Line::raw(&row[column]).width());
        widths.fold(COLUMNS[column].len(), usize::max)
    };
    // Each column after the site's, and its width with the gap before it.
    let mut shown: Vec<_> = (1..COLUMNS.len()).map(|c| (c, widest(c) + 1)).collect();
    let room = |shown: &[(usize, usize)]| {
        usize::from(width).saturating_sub(shown.iter().map(|(_, width)| width + 1).sum())
    };
    for name in SHED {
        if room(&shown) < MIN_SITE_WIDTH {
            shown.retain(|&(column, _)| COLUMNS[column] != name);
        }
    }
    let site_width = room(&shown);
    shown.insert(0, (0, site_width));
    for row in &mut cells {
        row[0] = keep_end(&row[0], site_width);
    }

    let line = |cells: &[String]| {
        widgets::Row::new(shown.iter().map(|&(column, _)| {
            let line = Line::raw(cells[column].clone());
            if column < TEXT_COLUMNS {
                line
            } else {
                line.right_aligned()
            }
        }))
    };
    let rows = cells.iter().zip(&report.sites);
    let rows = rows.map(|(cells, row)| line(cells).style(row_style(row)));
    Table::new(rows, shown.iter().map(|&(_, width)| width as u16))
        .header(line(&COLUMNS.map(String::from)).cyan().bold())
        .row_highlight_style(Style::new().reversed())
}

fn row_style(row: &Row) -> Style {
    match row.id.class() {
        _ if row.stuck_seconds.is_some() => Style::new().red().bold(),
        Class::Idle => Style::new().dim(),
        Class::Lock | Class::Work => Style::new(),
    }
}

/// Shortens a label from the front: its file and line say the most.
fn keep_end(label: &str, width: usize) -> String {
    match label.chars().count().checked_sub(width) {
        None | Some(0) => label.to_owned(),
        Some(excess) => "…".chars().chain(label.chars().skip(excess + 1)).collect(),
    }
}

fn draw_histogram(frame: &mut Frame, row: &Row, area: Rect) {
    let counts = row.buckets.counts();
    // Where not all buckets fit, show the run of them that holds the most waits.
    let fit = usize::from((area.width + 1) / (BAR_WIDTH + 1)).clamp(1, counts.len());
    let held = |first: &usize| counts[*first..][..fit].iter().sum::<f64>() as u64;
    let first = (0..=counts.len() - fit).rev().max_by_key(held).unwrap_or(0);
    let bars = (first..first + fit).map(|index| {
        let label = Buckets::bound(index).map_or("longer".to_owned(), text::seconds);
        Bar::with_label(label, counts[index] as u64).text_value(text::count(counts[index]))
    });
    let SiteId { site, kind } = &row.id;
    let title = text::printable(&format!("Waits up to each length: {site} {kind} "));
    let chart = BarChart::new(bars.collect::<Vec<_>>())
        .block(Block::new().borders(Borders::TOP).title(title))
        .bar_width(BAR_WIDTH)
        .bar_style(Color::Cyan)
        .value_style(Style::new().cyan().reversed());
    frame.render_widget(chart, area);
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;
    use crate::scrape::Scrape;

    fn report(text: &str) -> Report {
        Report::new(Scrape::parse(text).unwrap())
    }

    fn screen(view: &mut View, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view.draw(frame)).unwrap();
        terminal.backend().to_string()
    }

    const BEFORE: &str = include_str!("../../tests/data/before.prom");

    #[test]
    fn any_size_can_be_drawn_and_80_columns_keep_the_line_number() {
        let mut view = View::new("test", report(BEFORE));
        for width in [1, 7, 30, 400] {
            for height in [0, 1, 2, 3, 4, 5, 6, 100] {
                screen(&mut view, width, height);
            }
        }
        let screen = screen(&mut view, 80, 24);
        let row = screen.lines().nth(4).unwrap();
        assert!(
            row.contains("cache.rs:10") && row.contains("80.0%"),
            "{screen}"
        );
    }

    #[test]
    fn faults_of_the_config_show_in_80_columns() {
        let faulty = BEFORE
            .replace("valid 1", "valid 0")
            .replace("rules 0", "rules 2");
        let screen = screen(&mut View::new("test", report(&faulty)), 80, 24);
        assert!(
            screen.contains("CONFIG REJECTED") && screen.contains("NO SITE"),
            "{screen}"
        );
    }

    #[test]
    fn the_selection_follows_its_site_and_survives_a_failed_scrape() {
        let mut view = View::new("test", report(BEFORE));
        assert!(view.press(KeyCode::Down.into()).is_continue());
        let chosen = view.selected().unwrap().id.clone();
        view.update(Ok(report(&BEFORE.replace("mutex_lock", "pool_idle"))));
        assert_eq!(view.table.selected(), Some(0));
        view.update(Err(anyhow::anyhow!("refused")));
        assert_eq!(view.selected().unwrap().id, chosen);
        assert!(screen(&mut view, 80, 24).contains("Retrying. refused"));
    }
}
