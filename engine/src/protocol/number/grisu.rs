//! Grisu2, from Florian Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with Integers"
//! (PLDI 2010).
//!
//! Its digits always read back as the same double, but about once in a thousand they are not the shortest or
//! the closest that do: 1e23 comes out as 9.999999999999999e22. Redis prints these digits, so a better
//! algorithm would give different replies.
//!
//! The value and the midpoints to its two neighbours are scaled by a cached power of ten into 64-bit fixed
//! point. Digits of the upper midpoint are produced until what is left of it is smaller than the interval.

use std::sync::LazyLock;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;

use super::long_double::significand_and_exponent;

/// The paper's α: a scaled value has at most this many fraction bits, so that times ten it fits 64 bits.
const MOST_FRACTION_BITS: i32 = 60;

// Which powers are cached decides the rounding errors, and with them the digits. These are Redis's.
const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;

/// The x87 format has a 64-bit significand, so its parser rounds a power of ten just as the table needs.
static POWERS: LazyLock<[Binary; 87]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let text = format!("1e{}", FIRST_POWER + index as i32 * POWER_STEP);
        let power: X87DoubleExtended = text
            .parse()
            .expect("a power of ten is a well-formed number");
        let (significand, exponent) = significand_and_exponent(power.to_bits());
        Binary {
            significand,
            exponent,
        }
    })
});

/// `significand * 2^exponent`.
#[derive(Clone, Copy)]
struct Binary {
    significand: u64,
    exponent: i32,
}

/// `digits * 10^exponent`.
pub(super) struct Decimal {
    pub(super) digits: u64,
    pub(super) exponent: i32,
}

/// The decimal form of the magnitude of a finite double other than zero.
pub(super) fn to_decimal(value: f64) -> Decimal {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    let (significand, exponent) = match (value.to_bits() >> 52) as i32 & 0x7ff {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    };

    // In quarters of the last place. Below a power of two the neighbour is half as far away.
    let exact = significand * 4;
    let (below, above) = (exact - if fraction == 0 { 1 } else { 2 }, exact + 2);
    let shift = above.leading_zeros();
    let exponent = exponent - 2 - shift as i32;

    let fraction_bits = |power: &Binary| -(exponent + power.exponent + 64);
    let index = POWERS.partition_point(|power| fraction_bits(power) > MOST_FRACTION_BITS);
    let power = POWERS[index];
    let scale = |x: u64| {
        ((u128::from(x << shift) * u128::from(power.significand) + (1 << 63)) >> 64) as u64
    };

    // Each product may be off by one, so the interval is narrowed by as much.
    let mut decimal = shortest_within(
        scale(below) + 1,
        scale(exact),
        scale(above) - 1,
        fraction_bits(&power),
    );
    decimal.exponent -= FIRST_POWER + index as i32 * POWER_STEP;
    decimal
}

/// A short decimal between two fixed-point numbers, close to `target`.
fn shortest_within(low: u64, target: u64, high: u64, fraction_bits: i32) -> Decimal {
    let one = 1 << fraction_bits;
    let (mut width, mut excess) = (high - low, high - target);
    let (whole, mut rest) = (high >> fraction_bits, high % one);

    for exponent in (0..=whole.ilog10()).rev() {
        let place = 10u64.pow(exponent);
        let rest = ((whole % place) << fraction_bits) + rest;
        if rest <= width {
            let digits = whole / place - steps_down(rest, place << fraction_bits, width, excess);
            return Decimal {
                digits,
                exponent: exponent as i32,
            };
        }
    }

    let (mut digits, mut exponent) = (whole, 0);
    loop {
        (rest, width, excess) = (rest * 10, width * 10, excess * 10);
        (digits, exponent) = (digits * 10 + (rest >> fraction_bits), exponent - 1);
        rest %= one;
        if rest < width {
            return Decimal {
                digits: digits - steps_down(rest, one, width, excess),
                exponent,
            };
        }
    }
}

/// How often the last digit can be lowered while that brings it closer to the target and keeps it inside the
/// interval. All are distances down from the interval's top: `rest` to the candidate, `width` to the bottom
/// and `excess` to the target.
fn steps_down(mut rest: u64, step: u64, width: u64, excess: u64) -> u64 {
    let mut steps = 0;
    while rest < excess && width - rest >= step && (rest + step).abs_diff(excess) < excess - rest {
        rest += step;
        steps += 1;
    }
    steps
}
