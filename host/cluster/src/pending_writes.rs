//! Keeps our own writes from passing for someone else's changes.
//!
//! A watch may report a write before its answer arrives. So what a watch says of an object is announced
//! only once the write to it has ended, and not at all if it was that write's echo. Caches take it at once.

use std::collections::HashMap;

use konsort_domain::ObjectId;
use parking_lot::{Mutex, MutexGuard};

use crate::{error::WriteError, raw::Raw};

/// A version of an object, and what announces it. A deletion has no version.
type Held = (Option<u64>, Box<dyn FnOnce() + Send>);

#[derive(Default)]
pub(crate) struct PendingWrites {
    /// The objects that are being written. Events are announced under this lock, and so in order.
    held: Mutex<HashMap<ObjectId, Vec<Held>>>,
    observing: Mutex<()>,
}

/// Releases what was held, also if the write is cancelled.
struct Guard<'a> {
    pending: &'a PendingWrites,
    id: &'a ObjectId,
    answered: Option<u64>,
}

impl PendingWrites {
    /// A watch holds this from caching an event to filtering it. A write that ended in between would leave its echo to pass.
    pub fn observe(&self) -> MutexGuard<'_, ()> {
        self.observing.lock()
    }

    /// Announces a version of an object now, or when the write to it ends.
    pub fn filter(
        &self,
        id: &ObjectId,
        version: Option<u64>,
        announce: impl FnOnce() + Send + 'static,
    ) {
        match self.held.lock().get_mut(id) {
            Some(held) => held.push((version, Box::new(announce))),
            None => announce(),
        }
    }

    /// Runs a write, which puts its answer into the cache before it ends.
    pub async fn during(
        &self,
        id: &ObjectId,
        write: impl Future<Output = Result<Raw, WriteError>>,
    ) -> Result<Raw, WriteError> {
        self.held.lock().entry(id.clone()).or_default();
        let mut guard = Guard {
            pending: self,
            id,
            answered: None,
        };
        let answer = write.await?;
        guard.answered = answer.version();
        Ok(answer)
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let _no_watch = self.pending.observe();
        let mut all = self.pending.held.lock();
        for (version, announce) in all.remove(self.id).into_iter().flatten() {
            if version.is_none() || version != self.answered {
                announce();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures::FutureExt;
    use konsort_domain::Kind;

    use super::*;

    /// What is announced of these versions, which the watch reports while a write runs that ends like this.
    fn announced(
        versions: &[Option<u64>],
        end: impl Future<Output = Result<Raw, WriteError>>,
    ) -> Vec<Option<u64>> {
        let (pending, id) = (
            PendingWrites::default(),
            Kind::new("v1", "ConfigMap").id(None, "a"),
        );
        let (sender, heard) = mpsc::channel();
        let write = async {
            for &version in versions {
                let sender = sender.clone();
                pending.filter(&id, version, move || sender.send(version).unwrap());
            }
            assert!(heard.try_recv().is_err());
            end.await
        };
        pending.during(&id, write).now_or_never();
        heard.try_iter().collect()
    }

    #[test]
    fn only_the_echo_is_dropped() {
        let answer = Raw::new(r#"{"metadata": {"resourceVersion": "7"}}"#.into()).unwrap();
        assert_eq!(
            announced(&[Some(6), Some(7), Some(8), None], async { Ok(answer) }),
            [Some(6), Some(8), None]
        );
    }

    #[test]
    fn a_write_that_fails_or_is_cancelled_drops_nothing() {
        assert_eq!(
            announced(&[Some(7)], async {
                Err(crate::Error::NotLeader("write".into()).into())
            }),
            [Some(7)]
        );
        assert_eq!(announced(&[Some(7)], std::future::pending()), [Some(7)]);
    }
}
