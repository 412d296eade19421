//! How far the API server may run ahead of the controller on each HTTP/2 stream.
//!
//! A wide window keeps a large list fast, but a thousand stalled watches would fill a thousand such
//! windows. So every stream's window narrows as unread data piles up, and widens again as it is read.

use crate::base::memory::{KIB, MIB, UNREAD};

/// The window while the controller keeps up.
pub const WIDE: u32 = 512 * KIB as u32;
const NARROW: u32 = 8 * KIB as u32;

/// Past this much unread data the window halves, and again with each further step.
const PLENTY: usize = 3 * MIB;
const STEP: usize = MIB;

/// The window that every stream should have now, in bytes.
pub fn current() -> u32 {
    with_unread(UNREAD.used())
}

/// Whether unread data is piling up.
pub fn is_narrowed() -> bool {
    current() < WIDE
}

fn with_unread(bytes: usize) -> u32 {
    let halvings = bytes.saturating_sub(PLENTY).div_ceil(STEP);
    (WIDE >> halvings.min(WIDE.ilog2() as usize)).max(NARROW)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_halves_with_each_step_and_never_closes() {
        let windows = [0, PLENTY, PLENTY + 1, PLENTY + 2 * STEP, usize::MAX].map(with_unread);
        assert_eq!(windows, [WIDE, WIDE, WIDE / 2, WIDE / 4, NARROW]);
    }
}
