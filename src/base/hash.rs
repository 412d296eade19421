//! The one hash by which objects, callers and values are told apart.

use std::{hash::Hash, sync::OnceLock};

use siphasher::sip::SipHasher13;

static KEY: OnceLock<[u8; 16]> = OnceLock::new();

/// Its key is secret, so that nobody can prepare two values with one hash.
///
/// The state folder keeps such hashes. A test fails if they change.
pub fn hash(value: impl Hash) -> u64 {
    let key = KEY.get_or_init(|| match cfg!(test) {
        true => [0; 16],
        false => fastrand::u128(..).to_le_bytes(),
    });
    let mut hasher = SipHasher13::new_with_key(key);
    value.hash(&mut hasher);
    std::hash::Hasher::finish(&hasher)
}

/// Makes the hashes of this process equal to those of an earlier one with the same key. False if a
/// hash has already been made.
pub fn set_key(key: [u8; 16]) -> bool {
    KEY.set(key).is_ok()
}
