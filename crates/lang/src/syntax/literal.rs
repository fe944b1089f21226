//! What numbers and escapes stand for.

use tidemill_expr::Value;

/// The value of a number, or what is wrong with it.
pub(crate) fn number(written: &str) -> Result<Value, String> {
    let plain = written.replace('_', "");
    let (radix, digits) = match plain.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, &*plain),
    };
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let fault = |_| format!("whole numbers go up to {}", i64::MAX);
        return i64::from_str_radix(digits, radix).map(Value::Int).map_err(fault);
    }
    match plain.parse::<f64>() {
        Ok(real) if !real.is_finite() => Err(format!("real numbers go up to {:e}", f64::MAX)),
        Ok(real) if plain.starts_with('.') || plain.ends_with('.') => {
            Err(format!("write `{real:?}`, with a digit on each side of the point"))
        }
        Ok(real) => Ok(Value::Real(real)),
        Err(_) => Err("numbers look like `42`, `1_000`, `2.5`, `75e-6` or `0xff`".into()),
    }
}

/// The character that `text` starts by escaping, and the length of the escape.
pub(crate) fn escape(text: &str) -> Option<(char, usize)> {
    let simple = match text.get(..2)? {
        "{{" => '{',
        "}}" => '}',
        "\\\\" => '\\',
        "\\\"" => '"',
        "\\n" => '\n',
        "\\r" => '\r',
        "\\t" => '\t',
        _ => {
            let rest = text.strip_prefix("\\u{")?;
            let digits = rest.bytes().take(6).take_while(u8::is_ascii_hexdigit).count();
            let code = u32::from_str_radix(&rest[..digits], 16).ok()?;
            return rest[digits..].starts_with('}').then_some((char::from_u32(code)?, digits + 4));
        }
    };
    Some((simple, 2))
}
