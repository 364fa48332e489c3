//! How CRs are divided between replicas.
//!
//! A CR has one of 256 slots for ever, and a shard is a set of slots. So children, which are labelled with
//! their owner's slot, need no new label when the number of shards changes.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use crate::ObjectId;

/// The slot of a CR: the first byte of the SHA-256 of its mark.
///
/// A mark has no UID, so a CR that is made again finds what was retained for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u8);

impl Slot {
    /// The slot of the CR with this [mark](ObjectId::mark).
    pub fn of(owner_mark: &str) -> Self {
        Self(Sha256::digest(owner_mark)[0])
    }

    fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    fn word_and_bit(self) -> (usize, u64) {
        (usize::from(self.0 / 64), 1 << (self.0 % 64))
    }
}

/// As in the label [`SLOT`](crate::marks::SLOT): two hexadecimal digits.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02x}", self.0)
    }
}

/// A set of slots. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slots([u64; 4]);

impl Slots {
    /// Every slot.
    pub const ALL: Self = Self([u64::MAX; 4]);

    /// Whether it has this slot.
    pub fn contains(self, slot: Slot) -> bool {
        let (word, bit) = slot.word_and_bit();
        self.0[word] & bit != 0
    }

    /// The slots that it lacks.
    pub fn others(self) -> impl Iterator<Item = Slot> {
        Slot::all().filter(move |&slot| !self.contains(slot))
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        for slot in slots {
            let (word, bit) = slot.word_and_bit();
            set.0[word] |= bit;
        }
        set
    }
}

/// How many shards an operator has. They are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardCount(u8);

/// A text or a number is no [`ShardCount`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the number of shards must be from 1 to {}", ShardCount::MAX)]
pub struct InvalidShardCount;

impl ShardCount {
    /// Each shard costs a write every few seconds.
    pub const MAX: u8 = 64;

    /// Fails unless `count` is from 1 to [`MAX`](Self::MAX).
    pub fn new(count: u8) -> Result<Self, InvalidShardCount> {
        match count {
            1..=Self::MAX => Ok(Self(count)),
            _ => Err(InvalidShardCount),
        }
    }

    /// The number itself.
    pub fn get(self) -> u8 {
        self.0
    }

    /// The shard that has a slot.
    pub fn shard_of(self, slot: Slot) -> u8 {
        slot.0 % self.0
    }

    /// The shard that has a CR.
    pub fn shard_of_resource(self, id: &ObjectId) -> u8 {
        self.shard_of(Slot::of(&id.mark()))
    }

    /// The slots of some shards.
    pub fn slots_of(self, shards: &[u8]) -> Slots {
        Slot::all()
            .filter(|&slot| shards.contains(&self.shard_of(slot)))
            .collect()
    }
}

impl FromStr for ShardCount {
    type Err = InvalidShardCount;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::new(text.parse().map_err(|_| InvalidShardCount)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Children store it, so it never changes. The value is from `sha256sum`.
    #[test]
    fn a_slot_is_the_first_byte_of_the_marks_digest() {
        assert_eq!(Slot::of("example.com/Site/shop/a").to_string(), "c4");
    }

    #[test]
    fn each_slot_is_in_one_shard_and_shards_are_nearly_even() {
        for count in (1..=ShardCount::MAX).map(ShardCount) {
            let shards = Vec::from_iter(0..count.get());
            let mut total = 0;
            for &shard in &shards {
                let size = 256 - count.slots_of(&[shard]).others().count();
                assert!(size - 256 / shards.len() <= 1, "{count:?}");
                total += size;
            }
            assert_eq!((total, count.slots_of(&shards)), (256, Slots::ALL));
        }
    }
}
