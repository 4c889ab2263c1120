//! The families of values that tuning keeps asking for. Each stops just past [`MAX_VALUES`].

use super::limits::MAX_VALUES;
use super::value::Value;

/// Past this, finding the divisors takes too long.
pub(crate) const MAX_EXTENT: u64 = 1 << 48;
const MAX_FACTORS: usize = 16;
const MAX_LETTERS: usize = 8;

pub(crate) fn powers_of_two(low: u64, high: u64) -> Vec<Value> {
    let powers = (0..u64::BITS).map(|exponent| 1u64 << exponent);
    powers
        .filter(|power| (low..=high).contains(power))
        .map(Value::from)
        .collect()
}

pub(crate) fn divisors(extent: u64) -> Result<Vec<u64>, String> {
    if !(1..=MAX_EXTENT).contains(&extent) {
        return Err(format!("the extent must be from 1 to 2**48, not {extent}"));
    }
    let small = (1..=extent.isqrt()).filter(|&divisor| extent.is_multiple_of(divisor));
    let mut all: Vec<u64> = small
        .flat_map(|divisor| [divisor, extent / divisor])
        .collect();
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

pub(crate) fn splits(extent: u64, parts: usize) -> Result<Vec<Value>, String> {
    fn extend(prefix: &str, rest: u64, parts: usize, divisors: &[u64], all: &mut Vec<Value>) {
        if parts == 1 {
            return all.push(format!("{prefix}{rest}").into());
        }
        for factor in divisors.iter().take_while(|&&factor| factor <= rest) {
            if rest.is_multiple_of(*factor) && all.len() <= MAX_VALUES {
                extend(
                    &format!("{prefix}{factor}x"),
                    rest / factor,
                    parts - 1,
                    divisors,
                    all,
                );
            }
        }
    }
    if !(1..=MAX_FACTORS).contains(&parts) {
        return Err(format!(
            "a split has 1 to {MAX_FACTORS} factors, not {parts}"
        ));
    }
    let mut all = Vec::new();
    extend("", extent, parts, &divisors(extent)?, &mut all);
    Ok(all)
}

pub(crate) fn permutations(letters: &str) -> Result<Vec<Value>, String> {
    fn extend(prefix: &str, rest: &str, all: &mut Vec<Value>) {
        if rest.is_empty() {
            all.push(prefix.into());
        }
        for letter in rest.chars() {
            extend(
                &format!("{prefix}{letter}"),
                &rest.replacen(letter, "", 1),
                all,
            );
        }
    }
    if !(1..=MAX_LETTERS).contains(&letters.chars().count()) {
        return Err(format!(
            "a permutation has 1 to {MAX_LETTERS} letters, one for each loop"
        ));
    }
    let mut all = Vec::new();
    extend("", letters, &mut all);
    Ok(all)
}
