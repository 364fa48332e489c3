//! Replies that are used again, within a bound on memory.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use konsort_domain::{HttpCall, HttpReply, digest};
use tokio::time::Instant;

const MAX_BYTES: usize = 16 << 20;
/// What a reply counts for besides its body.
const OVERHEAD: usize = 1024;

#[derive(Default)]
pub(crate) struct Cache {
    /// Each reply, and when it came.
    replies: HashMap<String, (Instant, HttpReply)>,
    /// Oldest first.
    order: VecDeque<Stored>,
    bytes: usize,
}

struct Stored {
    key: String,
    at: Instant,
    lifetime: Duration,
    bytes: usize,
}

impl Cache {
    /// Covers all that could change the reply, so that no CR gets the reply to another's call.
    pub fn key(call: &HttpCall, written_host: Option<&str>) -> String {
        let parts = (
            &call.method,
            &call.url,
            &call.headers,
            digest(&call.body),
            written_host,
        );
        digest(format!("{parts:?}").as_bytes())
    }

    pub fn get(&self, key: &str, max_age: Duration) -> Option<HttpReply> {
        let (at, reply) = self.replies.get(key)?;
        (at.elapsed() < max_age).then(|| reply.clone())
    }

    pub fn put(&mut self, key: String, mut reply: HttpReply, lifetime: Duration) {
        reply.headers = Vec::new();
        let at = Instant::now();
        let bytes = reply.body.len() + OVERHEAD;
        self.bytes += bytes;
        self.replies.insert(key.clone(), (at, reply));
        self.order.push_back(Stored {
            key,
            at,
            lifetime,
            bytes,
        });

        while let Some(oldest) = self
            .order
            .pop_front_if(|oldest| self.bytes > MAX_BYTES || oldest.at.elapsed() >= oldest.lifetime)
        {
            self.bytes -= oldest.bytes;
            if self
                .replies
                .get(&oldest.key)
                .is_some_and(|(at, _)| *at == oldest.at)
            {
                self.replies.remove(&oldest.key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn reply(bytes: usize) -> HttpReply {
        HttpReply {
            status: 200,
            headers: Vec::new(),
            body: vec![0; bytes],
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_reply_goes_when_it_is_old_or_crowded_out() {
        let mut cache = Cache::default();
        cache.put("old".into(), reply(1), MINUTE);
        assert!(cache.get("old", MINUTE).is_some());

        tokio::time::advance(MINUTE).await;
        assert!(cache.get("old", MINUTE).is_none());
        cache.put("new".into(), reply(1), MINUTE);
        assert_eq!(cache.replies.len(), 1);

        for n in 0..9 {
            cache.put(n.to_string(), reply(3 << 20), MINUTE);
        }
        assert_eq!(cache.replies.len(), 5);
    }
}
