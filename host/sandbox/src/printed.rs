//! A guest's standard output and error. A write never fails, and what is past the limit is dropped.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};

use crate::limits::{MAX_LOG_LINE, MAX_LOG_LINES};

/// A little more than the log takes, so that it can say that some was dropped.
const MAX_KEPT: usize = (MAX_LOG_LINES + 1) * (MAX_LOG_LINE + 1);

#[derive(Clone, Default)]
pub(crate) struct Printed(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    /// A crash is told of last.
    end: Vec<u8>,
}

impl Printed {
    fn add(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        let room = MAX_KEPT.saturating_sub(kept.start.len());
        kept.start.extend(bytes.iter().take(room));
        kept.end
            .extend(&bytes[bytes.len().saturating_sub(4 * MAX_LOG_LINE)..]);
        let excess = kept.end.len().saturating_sub(4 * MAX_LOG_LINE);
        kept.end.drain(..excess);
    }

    pub fn start(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().start).into_owned()
    }

    pub fn end(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().end).into_owned()
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.add(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl AsyncWrite for Printed {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.add(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
