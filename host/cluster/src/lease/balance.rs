//! Decides which shards a replica takes and gives up. Each decides for itself, from the same Leases.

use std::ops::Range;

/// A replica's part of `0..count`, given the sorted identities of all that are willing.
///
/// Its length is the replica's quota. Its start is where it looks first, so that two seldom want the same shard.
pub(super) fn part(count: u8, willing: &[&str], identity: &str) -> Range<usize> {
    let Some(rank) = willing.iter().position(|&other| other == identity) else {
        return 0..0;
    };
    let start = |rank: usize| (usize::from(count) * rank).div_ceil(willing.len());
    start(rank)..start(rank + 1)
}

/// What brings a replica to its quota. A shard stays where it is unless its holder has too many.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Moves {
    pub take: Vec<u8>,
    pub give_up: Vec<u8>,
}

pub(super) fn moves(part: Range<usize>, held: &[u8], free: &[u8]) -> Moves {
    let by_preference = |shards: &[u8]| {
        let mut sorted = shards.to_vec();
        sorted.sort_by_key(|&shard| usize::from(shard).wrapping_sub(part.start));
        sorted.into_iter()
    };
    let quota = part.len();
    Moves {
        take: by_preference(free)
            .take(quota.saturating_sub(held.len()))
            .collect(),
        give_up: by_preference(held).skip(quota).collect(),
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

    /// All replicas act at once on what they read, and the first to ask for a shard gets it. Gives how many moved.
    fn play_round(holders: &mut [Option<&'static str>], willing: &[&'static str]) -> usize {
        let read = holders.to_vec();
        let shards_of = |holder| {
            Vec::from_iter((0..read.len() as u8).filter(|&at| read[usize::from(at)] == holder))
        };
        let mut given_up = 0;
        for name in NAMES {
            let part = part(read.len() as u8, willing, name);
            let moves = moves(part, &shards_of(Some(name)), &shards_of(None));
            given_up += moves.give_up.len();
            for shard in moves.give_up {
                holders[usize::from(shard)] = None;
            }
            for shard in moves.take {
                holders[usize::from(shard)].get_or_insert(name);
            }
        }
        given_up
    }

    #[test]
    fn from_any_start_the_shards_become_even_and_then_stay() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let willing = &NAMES[..random.random_range(1..=NAMES.len())];
            let mut holders: Vec<_> = (0..random.random_range(1..=64))
                .map(|_| NAMES.get(random.random_range(0..9)).copied())
                .collect();

            play_round(&mut holders, willing);
            for _ in willing {
                assert_eq!(play_round(&mut holders, willing), 0);
            }
            assert!(holders.iter().all(Option::is_some), "{holders:?}");
            for name in willing {
                let held = holders.iter().filter(|&&holder| holder == Some(name));
                assert!(held.count() - holders.len() / willing.len() <= 1);
            }
        }
    }

    #[test]
    fn replicas_that_start_together_never_want_the_same_shard() {
        let mut holders = [None; 10];
        play_round(&mut holders, &NAMES[..3]);
        assert_eq!(holders.map(Option::unwrap).concat(), "aaaabbbccc");
    }
}
