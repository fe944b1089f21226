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

fn sequence(text: &str) -> Result<(Name, Vec<bool>), String> {
    let (name, values) = text.split_once('=').ok_or("write it as NAME=VALUES, such as b=1,0,1")?;
    let truth = |word: &str| match word.trim().to_ascii_lowercase().as_str() {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err(format!("`{word}` is not 1, 0, true or false")),
    };
    // A witness prints its values in brackets, and may be pasted as it is.
    let values = values.trim().trim_start_matches('[').trim_end_matches(']');
    Ok((name.trim().into(), values.split(',').map(truth).collect::<Result<_, _>>()?))
}
