//! wasmtime's engine, its linkers, and the clock that interrupts guests.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use konsort_domain::Limits;
use tokio::sync::Semaphore;
use wasmtime::{
    Config, Engine, InstanceAllocationStrategy, PoolingAllocationConfig,
    component::{HasSelf, Linker},
};

use crate::{
    bindings::{ReconcilerWorld, motif::Motif as MotifWorld},
    error::Error,
    limits::MAX_TABLE_ELEMENTS,
    state::State,
};

/// How long a guest runs before it lets other tasks have the thread.
const TIME_SLICE: Duration = Duration::from_millis(5);
/// Calls in flight. Motifs have slots of their own, since a reconciler may wait for one.
pub(crate) const RECONCILER_SLOTS: u32 = 96;
const MOTIF_SLOTS: u32 = 32;

/// How linear memory is laid out. Compiled code depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Guard regions stand in for bounds checks, which takes gigabytes of address space for each memory.
    Guarded,
    /// For machines that have little address space.
    Compact,
}

impl Layout {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Guarded => "guarded",
            Self::Compact => "compact",
        }
    }

    pub fn config(self) -> Config {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_backtrace_max_frames(None);
        if self == Self::Compact {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(16 << 20)
                .memory_guard_size(64 << 10);
        }

        config
    }
}

pub(crate) struct Runtime {
    pub engine: Engine,
    pub layout: Layout,
    pub motif_linker: Linker<State>,
    pub reconciler_linker: Linker<State>,
    pub motif_slots: Semaphore,
    pub reconciler_slots: Semaphore,
    pub ticker: Ticker,
}

impl Runtime {
    pub fn new() -> Result<Self, Error> {
        Self::build().map_err(|error| Error::Engine(format!("{error:#}")))
    }

    fn build() -> wasmtime::Result<Self> {
        let pooled = Engine::new(Layout::Guarded.config().allocation_strategy(pool()));
        let (engine, layout) = match pooled {
            Ok(engine) => (engine, Layout::Guarded),
            Err(error) => {
                tracing::warn!(%error, "the pooling allocator cannot reserve its address space, so plugins are allocated on demand");
                (Engine::new(&Layout::Compact.config())?, Layout::Compact)
            }
        };

        let mut motif_linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut motif_linker)?;
        let mut reconciler_linker = motif_linker.clone();
        MotifWorld::add_to_linker::<_, HasSelf<State>>(&mut motif_linker, |state| state)?;
        ReconcilerWorld::add_to_linker::<_, HasSelf<State>>(&mut reconciler_linker, |state| state)?;

        Ok(Self {
            ticker: Ticker::start(&engine)?,
            engine,
            layout,
            motif_linker,
            reconciler_linker,
            motif_slots: Semaphore::new(MOTIF_SLOTS as usize),
            reconciler_slots: Semaphore::new(RECONCILER_SLOTS as usize),
        })
    }
}

fn pool() -> InstanceAllocationStrategy {
    // A Python component is made of a few dozen core modules.
    const CORE_INSTANCES: u32 = 64;
    const TABLES: u32 = 4;
    // QuickJS has empty ones beside its own. The limit on memory is on their sum.
    const MEMORIES: u32 = 4;
    const KEEP_RESIDENT: usize = 256 << 10;
    let slots = RECONCILER_SLOTS + MOTIF_SLOTS;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_memories(slots * MEMORIES)
        .max_memories_per_component(MEMORIES)
        .max_memory_size(Limits::MAX_MEMORY as usize)
        .total_core_instances(slots * CORE_INSTANCES)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_tables(slots * TABLES)
        .max_tables_per_component(TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_unused_warm_slots(16)
        // Wiping the pages that a call touched is cheaper than faulting them in again for the next.
        .pagemap_scan(wasmtime::Enabled::Auto)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(KEEP_RESIDENT);

    InstanceAllocationStrategy::Pooling(pool)
}

/// Advances the engine's epoch while any call runs, and sleeps otherwise.
///
/// It is a thread of its own because every async worker could be inside a spinning guest.
pub(crate) struct Ticker {
    calls: Arc<AtomicUsize>,
    thread: Thread,
}

/// Keeps a [`Ticker`] running.
pub(crate) struct TickGuard<'a>(&'a Ticker);

impl Ticker {
    fn start(engine: &Engine) -> std::io::Result<Self> {
        let calls = Arc::new(AtomicUsize::new(0));
        let weak_calls = Arc::downgrade(&calls);
        let engine = engine.clone();
        let handle = thread::Builder::new()
            .name("wasm-epoch".into())
            .spawn(move || tick(&engine, &weak_calls))?;

        Ok(Self {
            calls,
            thread: handle.thread().clone(),
        })
    }

    pub fn keep_running(&self) -> TickGuard<'_> {
        if self.calls.fetch_add(1, Ordering::AcqRel) == 0 {
            self.thread.unpark();
        }

        TickGuard(self)
    }
}

/// The ticker's thread. It ends once the ticker is dropped.
fn tick(engine: &Engine, calls: &Weak<AtomicUsize>) {
    // Only the count is kept, since a strong reference would keep a parked thread alive.
    let count = || Some(calls.upgrade()?.load(Ordering::Acquire));
    while let Some(running) = count() {
        if running == 0 {
            thread::park();
        }

        thread::sleep(TIME_SLICE);
        engine.increment_epoch();
    }
}

impl Drop for TickGuard<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}
