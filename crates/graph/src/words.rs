//! Phrases that messages share.

use std::fmt::Display;

/// `a, b and c`, with `last` as the final joining word.
pub fn listed(items: impl IntoIterator<Item = String>, last: &str) -> String {
    let items: Vec<String> = items.into_iter().collect();
    match items.split_last() {
        Some((end, rest)) if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The names, each in backticks, as a list that ends with "and".
pub fn quoted(names: impl IntoIterator<Item = impl Display>) -> String {
    listed(names.into_iter().map(|name| format!("`{name}`")), "and")
}

/// `1 token` or `2 tokens`.
pub fn counted(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The items joined by `separator`, with the middle of a long run left out.
pub fn abridged(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    const ENDS: usize = 4;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > 2 * ENDS + 1 {
        let middle = ENDS..items.len() - ENDS;
        items.splice(middle.clone(), [format!("... {} more ...", middle.len())]);
    }
    items.join(separator)
}
