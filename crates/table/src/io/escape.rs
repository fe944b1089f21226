//! Keeps a spreadsheet from running text as a formula, in a way that reading undoes.

/// Whether `text` is written with an apostrophe before it. Text that would pass for escaped gets
/// one too.
#[inline]
pub(super) fn is_escaped(text: &str) -> bool {
    let first = text.bytes().find(|&byte| byte != b'\'');
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
}

#[inline]
pub(super) fn unescaped(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_escaped(rest)).unwrap_or(text)
}
