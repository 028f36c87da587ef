//! Doubles to a number of significant digits.

/// What C prints for `%.{digits}g`.
pub(crate) fn significant_digits(value: f64, digits: usize) -> String {
    if !value.is_finite() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    }
    if value.fract() == 0.0 && value != 0.0 && value.abs() < 10_f64.powi(digits.min(15) as i32) {
        return (value as i64).to_string();
    }
    let trimmed = |text: &str| {
        if text.contains('.') {
            text.trim_end_matches('0').trim_end_matches('.')
        } else {
            text
        }
        .to_owned()
    };
    let scientific = format!("{value:.*e}", digits - 1);
    let (mantissa, exponent) = scientific
        .split_once('e')
        .expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is an integer");
    if (-4..digits as i32).contains(&exponent) {
        trimmed(&format!(
            "{value:.*}",
            (digits as i32 - 1 - exponent) as usize
        ))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}
