//! Lines and columns for a terminal.

use anstyle::{AnsiColor, Style};
use bayplan_pass::PodReason;

use super::summary::by_reason;
use super::words::{count, some_of};
use crate::output::plain;

const MOST_ENTRIES: usize = 6;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

/// Styled lines. All text passes through [`plain`], so no name can bring escapes of its own.
#[derive(Default)]
pub(super) struct Screen(String);

impl Screen {
    pub(super) fn line(&mut self, style: Style, text: &str) {
        self.0 += &format!("{style}{}{style:#}\n", plain(text));
    }

    pub(super) fn gap(&mut self) {
        self.0.push('\n');
    }

    pub(super) fn heading(&mut self, style: Style, text: &str) {
        self.gap();
        self.line(style, text);
    }

    /// Aligned columns under the first row, which is their header. `numeric` ones are set to the right.
    pub(super) fn columns(&mut self, rows: Vec<Vec<String>>, numeric: &[usize], last_row: Style) {
        let mut table = comfy_table::Table::new();
        table.load_preset(comfy_table::presets::NOTHING);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            if numeric.contains(&index) {
                column.set_cell_alignment(comfy_table::CellAlignment::Right);
            }
        }
        for (index, line) in table.lines().enumerate() {
            let style = if index + 1 == rows.len() { last_row } else { PLAIN };
            self.line(if index == 0 { DIM } else { style }, line.trim_end());
        }
    }

    /// The first few of some subjects, each with its reason below it.
    pub(super) fn entries(&mut self, entries: impl ExactSizeIterator<Item = (String, String)>, noun: &str) {
        let left_out = entries.len().saturating_sub(MOST_ENTRIES);
        for (subject, reason) in entries.take(MOST_ENTRIES) {
            self.line(PLAIN, &format!("  {subject}"));
            self.line(DIM, &format!("    {reason}"));
        }
        if left_out > 0 {
            self.line(DIM, &format!("  and {}; -o json lists them all", count(left_out, &format!("more {noun}"))));
        }
    }

    pub(super) fn pod_reasons(&mut self, style: Style, title: &str, notes: &[PodReason]) {
        if !notes.is_empty() {
            self.heading(style, &format!("{title}: {}", count(notes.len(), "pod")));
            let reasons = by_reason(notes).into_iter();
            self.entries(reasons.map(|(reason, pods)| (some_of(&pods, 2), reason.to_owned())), "reason");
        }
    }

    pub(super) fn into_string(self) -> String {
        self.0
    }
}
