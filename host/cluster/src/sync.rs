//! Whether a cache can be trusted.

use tokio::sync::watch;

use crate::{error::Error, watch::WatchEvent};

/// How a cache's last list ended.
#[derive(Clone, Debug)]
pub(crate) enum Availability {
    Synced,
    /// The kind is not served, or may not be listed.
    Unavailable(Error),
    Failing(Error),
}

impl Availability {
    /// What it is once a cache has taken this event, if that changes it.
    pub fn after(event: &WatchEvent) -> Option<Self> {
        match event {
            WatchEvent::Synced => Some(Self::Synced),
            WatchEvent::Unavailable(error) => Some(Self::Unavailable(error.clone())),
            WatchEvent::Failing(error) => Some(Self::Failing(error.clone())),
            WatchEvent::Listing
            | WatchEvent::Listed(_)
            | WatchEvent::Changed(_)
            | WatchEvent::Deleted(_) => None,
        }
    }
}

#[derive(Default)]
struct State {
    /// `None` until the first list has ended.
    availability: Option<Availability>,
    has_synced: bool,
}

/// A cache's [`Availability`], to set and to wait for.
#[derive(Clone, Default)]
pub(crate) struct SyncState(watch::Sender<State>);

impl SyncState {
    /// Called only after the cache has taken the event, so that whoever waits finds it there.
    pub fn update(&self, availability: Option<Availability>) {
        if let Some(availability) = availability {
            self.0.send_modify(|state| {
                state.has_synced |= matches!(availability, Availability::Synced);
                state.availability = Some(availability);
            });
        }
    }

    /// Why the last list did not succeed, if it did not.
    pub fn error(&self) -> Option<Error> {
        match &self.0.borrow().availability {
            Some(Availability::Unavailable(error) | Availability::Failing(error)) => {
                Some(error.clone())
            }
            Some(Availability::Synced) | None => None,
        }
    }

    /// Why the cache may hold what is no longer true. One that was never allowed to fill holds nothing.
    pub fn staleness(&self) -> Option<Error> {
        let state = self.0.borrow();
        match &state.availability {
            Some(Availability::Unavailable(Error::NotServed(_))) => None,
            Some(Availability::Unavailable(error)) if state.has_synced => Some(error.clone()),
            Some(Availability::Failing(error)) => Some(error.clone()),
            _ => None,
        }
    }

    /// Whether the cache has ever been filled.
    pub fn has_synced(&self) -> bool {
        self.0.borrow().has_synced
    }

    pub fn is_not_served(&self) -> bool {
        matches!(self.error(), Some(Error::NotServed(_)))
    }

    /// Waits for a full list, however long the kind stays out of reach.
    pub async fn synced(&self) {
        self.wait_for(|state| matches!(state.availability, Some(Availability::Synced)))
            .await;
    }

    /// Waits for a first full list, or until it is known that there will be none.
    pub async fn synced_or_denied(&self) {
        self.wait_for(|state| {
            state.has_synced || matches!(state.availability, Some(Availability::Unavailable(_)))
        })
        .await;
    }

    /// Waits until a first list has ended, and says how the last one did.
    pub async fn wait(&self) -> Result<(), Error> {
        self.wait_for(|state| state.availability.is_some()).await;
        self.error().map_or(Ok(()), Err)
    }

    async fn wait_for(&self, holds: impl FnMut(&State) -> bool) {
        // This fails only once the sender is dropped, and `self` has it.
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}
