//! A table as aligned text, for `print()`.

use serde_json::Value as Json;
use unicode_width::UnicodeWidthStr;

use crate::{Column, Table, column};

const GAP: &str = "  ";

/// A line of names, and one for each row. Past `most_lines` the middle rows are left out.
pub(crate) fn text(table: &Table, most_lines: Option<usize>) -> String {
    let rows = table.rows();
    let kept = most_lines.filter(|&most| rows >= most.max(4)).map(|most| (most.max(4) - 2) / 2);
    let parts = match kept {
        Some(kept) => vec![table.slice(0..kept), table.slice(rows - kept..rows)],
        None => vec![table.clone()],
    };
    let mut lines = vec![String::new(); 1 + parts.iter().map(Table::rows).sum::<usize>()];
    for place in 0..table.names().count() {
        let columns: Vec<Column> = parts.iter().map(|part| part.column_at(place)).collect();
        for (line, cell) in lines.iter_mut().zip(cells(&columns)) {
            line.extend([if place == 0 { "" } else { GAP }, &cell]);
        }
    }
    lines.iter_mut().for_each(|line| line.truncate(line.trim_end().len()));
    if let Some(kept) = kept {
        let left_out = rows - 2 * kept;
        let gap = format!("... {left_out} of {rows} rows are not shown on a terminal ...");
        lines.insert(1 + kept, gap);
    }
    lines.join("\n")
}

/// The name and the values of one column, at one width. Numbers line up at their points.
fn cells(parts: &[Column]) -> Vec<String> {
    let arrays = parts.iter().flat_map(|column| &column.parts);
    let values = arrays.flat_map(|values| (0..values.len()).map(|row| column::json(values, row)));
    let mut cells: Vec<String> = values
        .map(
            |value| if let Json::String(text) = value { visible(&text) } else { value.to_string() },
        )
        .collect();
    let is_numeric = parts[0].is_numeric();
    if is_numeric {
        let tail = |cell: &str| cell.find(['.', 'e']).map_or(0, |point| cell.len() - point);
        let longest = cells.iter().map(|cell| tail(cell)).max().unwrap_or(0);
        cells.iter_mut().for_each(|cell| *cell += &" ".repeat(longest - tail(cell)));
    }
    cells.insert(0, visible(&parts[0].name));
    let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
    for cell in &mut cells {
        let at = if is_numeric { 0 } else { cell.len() };
        cell.insert_str(at, &" ".repeat(width - cell.width()));
    }
    cells
}

/// A line break would break the columns, and an escape code would steer the terminal.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}
