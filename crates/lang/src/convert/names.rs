//! Names that a format can write, each different from all others.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits;

/// A name for each of `wanted`, which `mend` makes fit to write. One that needs no mending is
/// kept, and the others get `_2`, `_3` and so on where they would clash.
pub(super) fn distinct(wanted: &[&str], mend: impl Fn(&str) -> String) -> Vec<String> {
    const LONGEST: usize = limits::NAME_BYTES.most as usize;
    const SUFFIX: usize = 10;
    let mut names: Vec<String> = wanted.iter().map(|name| mend(name)).collect();
    let mut taken = FxHashSet::default();
    let is_kept = |&index: &usize| {
        let name = &names[index];
        name == wanted[index] && name.len() <= LONGEST && taken.insert(name.clone())
    };
    let (_, changed): (Vec<usize>, Vec<usize>) = (0..names.len()).partition(is_kept);
    let mut tried = FxHashMap::default();
    for index in changed {
        let name = &mut names[index];
        name.truncate(name.floor_char_boundary(LONGEST - SUFFIX));
        let stem = name.clone();
        let number = tried.entry(stem.clone()).or_insert(1);
        while !taken.insert(name.clone()) {
            *number += 1;
            *name = format!("{stem}_{number}");
        }
    }
    names
}
