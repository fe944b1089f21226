//! `--flag NAME=VALUES`, for the commands that follow one course of the flags.

use std::collections::BTreeMap;

use tidemill::expr::Name;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// A flag's values in turn, such as b=1,0,1; they repeat [default: always true]
    #[arg(long = "flag", value_name = "NAME=VALUES", value_parser = sequence)]
    sequences: Vec<(Name, Vec<bool>)>,
}

impl Flags {
    /// The values of each flag that was given. As with `--set`, the last mention counts.
    pub(crate) fn values(&self) -> BTreeMap<Name, Vec<bool>> {
        self.sequences.iter().cloned().collect()
    }
}

pub(crate) fn sequence(text: &str) -> Result<(Name, Vec<bool>), String> {
    named(text, "b=1,0,1", |word| match word.to_ascii_lowercase().as_str() {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err(format!("`{word}` is not 1, 0, true or false")),
    })
}

pub(crate) fn numbers(text: &str) -> Result<(Name, Vec<u64>), String> {
    named(text, "p=2,5,3", |word| word.parse().map_err(|_| format!("`{word}` is no whole number")))
}

fn named<T>(
    text: &str,
    example: &str,
    value: impl Fn(&str) -> Result<T, String>,
) -> Result<(Name, Vec<T>), String> {
    let (name, values) = text
        .split_once('=')
        .ok_or_else(|| format!("write it as NAME=VALUES, such as {example}"))?;
    // A witness prints its values in brackets, and may be pasted as it is.
    let values = values.trim().trim_start_matches('[').trim_end_matches(']').split(',');
    Ok((name.trim().into(), values.map(|word| value(word.trim())).collect::<Result<_, _>>()?))
}
