//! Medians, as the tables and the chart of docs/performance.md.

use std::collections::BTreeMap;

use Figure::*;

pub const LARGE: &str = "Konsort, 10,000 Sites";
pub const SHARDED: &str = "Konsort, busiest of 3 replicas";
pub const WEBAPP: &str = "`examples/webapp`";
pub const ROLLOUT: &str = "Its rollout in steps";
pub const IDLE: &str = "Konsort, 50 idle entries";
const YAML: &str = "Konsort, YAML";
const WASM: &str = "Konsort, Wasm";
const GO: &str = "controller-runtime";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Converge,
    Cpu,
    Memory,
    Writes,
    FirstWrite,
    ServerCpu,
    Edit(Load),
    /// From the answer to an edit until the operator's write arrives.
    Reaction(Load),
    /// The server's time for that write.
    ChildWrite(Load),
    RestartWrites,
    ResyncRequests,
    /// For one settled reconcile.
    ResyncCpu,
    /// From a replica's death until its Sites have been reconciled by the others.
    Takeover,
    TakeoverWrites,
}

/// What else the operator is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Rest,
    Resync,
}

/// A figure, its heading, and its decimals.
type Column = (Figure, &'static str, usize);

pub const COLUMNS: [Column; 7] = [
    (Converge, "Converge, s", 1),
    (Cpu, "CPU per Site, ms", 2),
    (Memory, "Peak memory, MiB", 1),
    (Writes, "Writes per Site", 1),
    (FirstWrite, "First write, ms", 0),
    (Edit(Load::Rest), "Edit at rest, p99 ms", 1),
    (Edit(Load::Resync), "Edit in resync, p99 ms", 1),
];

/// Where the time goes.
pub const CAUSES: [Column; 6] = [
    (ServerCpu, "API server's CPU per Site, ms", 1),
    (ResyncCpu, "CPU per settled reconcile, ms", 2),
    (Reaction(Load::Rest), "Reaction at rest, ms", 2),
    (ChildWrite(Load::Rest), "Child's write at rest, ms", 2),
    (Reaction(Load::Resync), "Reaction in resync, ms", 2),
    (ChildWrite(Load::Resync), "Child's write in resync, ms", 2),
];

#[derive(Default)]
pub struct Samples {
    names: Vec<String>,
    values: BTreeMap<(String, Figure), Vec<f64>>,
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Samples {
    pub fn add(&mut self, name: &str, figure: Figure, value: f64) {
        eprintln!("{name}: {figure:?} {value:.2}");
        if self.names.iter().all(|known| known != name) {
            self.names.push(name.into());
        }
        let values = self.values.entry((name.into(), figure)).or_default();
        values.push(value);
    }

    fn median(&self, name: &str, figure: Figure) -> Option<f64> {
        median(self.values.get(&(name.into(), figure))?.clone())
    }

    /// The median of the ratios within each round, so that the machine's slow drift cancels.
    fn paired(&self, own: (&str, Figure), other: (&str, Figure)) -> f64 {
        let values = |(name, figure): (&str, Figure)| {
            self.values
                .get(&(name.into(), figure))
                .into_iter()
                .flatten()
        };
        let ratios = values(own)
            .zip(values(other))
            .map(|(own, other)| own / other);
        median(ratios.collect()).unwrap_or(f64::NAN)
    }

    pub fn table<const N: usize>(&self, columns: &[Column; N]) -> String {
        let row = |name: &String| {
            let cell = |(figure, _, decimals)| {
                self.median(name, figure)
                    .map_or(String::new(), |value| format!("{value:.decimals$}"))
            };
            format!("| {name} | {} |\n", columns.map(cell).join(" | "))
        };
        let headings = columns.map(|(_, heading, _)| heading).join(" | ");
        format!(
            "| | {headings} |\n|---{}|\n{}",
            "|--:".repeat(N),
            self.names.iter().map(row).collect::<String>()
        )
    }

    pub fn targets(&self) -> String {
        let of = |name: &str, figure| self.median(name, figure).unwrap_or(f64::NAN);
        let ratio = |name, other, figure| self.paired((name, figure), (other, figure));
        let rows = [
            (
                "CPU per Site ÷ controller-runtime's",
                ratio(YAML, GO, Cpu),
                0.45,
            ),
            (
                "Time to converge ÷ controller-runtime's",
                ratio(YAML, GO, Converge),
                1.0,
            ),
            (
                "Peak memory ÷ controller-runtime's",
                ratio(YAML, GO, Memory),
                0.45,
            ),
            ("CPU of Wasm ÷ that of YAML", ratio(WASM, YAML, Cpu), 1.1),
            (
                "Edit in resync, p99 ÷ controller-runtime's at rest",
                self.paired((YAML, Edit(Load::Resync)), (GO, Edit(Load::Rest))),
                1.0,
            ),
            (
                "CPU per Site, 10,000 ÷ 1,000 Sites",
                of(LARGE, Cpu) / of(YAML, Cpu),
                1.1,
            ),
            (
                "Peak memory with 10,000 Sites, MiB",
                of(LARGE, Memory),
                75.0,
            ),
            (
                "Busiest of 3 replicas ÷ one alone, CPU",
                ratio(SHARDED, LARGE, Cpu),
                0.5,
            ),
            (
                "Busiest of 3 replicas ÷ one alone, memory",
                ratio(SHARDED, LARGE, Memory),
                0.65,
            ),
            (
                "From a replica's death until its Sites are reconciled, s",
                of(SHARDED, Takeover),
                30.0,
            ),
            ("Writes per Site", of(YAML, Writes), 4.0),
            ("Writes on a restart", of(YAML, RestartWrites), 0.0),
            ("Writes on a takeover", of(SHARDED, TakeoverWrites), 0.0),
            (
                "Reads and writes in 5,000 settled reconciles",
                of(YAML, ResyncRequests),
                0.0,
            ),
            (
                "Time to converge ÷ the floor that applies",
                ratio(YAML, "floor, apply × 16", Converge),
                1.15,
            ),
            (
                "Time to converge ÷ the floor that creates",
                ratio(YAML, "floor, create × 48", Converge),
                1.15,
            ),
            ("CPU per Site ÷ Kopf's", ratio(YAML, "Kopf", Cpu), 0.2),
            (
                "Peak memory of 50 idle entries, MiB",
                of(IDLE, Memory),
                40.0,
            ),
            (
                "First write with Wasm ÷ controller-runtime's",
                ratio(WASM, GO, FirstWrite),
                1.0,
            ),
        ];
        let row = |(title, value, most): (&str, f64, f64)| {
            format!(
                "| {title} | {most} | {value:.2} | {} |\n",
                if value <= most { "yes" } else { "**no**" }
            )
        };
        format!(
            "| Figure | At most | Measured | Met |\n|---|--:|--:|---|\n{}",
            rows.map(row).concat()
        )
    }

    /// Bars for time, CPU and memory.
    pub fn chart(&self) -> String {
        let names: Vec<_> = [YAML, WASM, GO, "kro", "Kopf"]
            .into_iter()
            .filter(|name| self.median(name, Cpu).is_some())
            .collect();
        let height = 50 + 28 * names.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 860 {height}' font-family='sans-serif' font-size='13' fill='#1c2330'>\n\
             <rect width='860' height='{height}' rx='8' fill='#fff'/>\n"
        );
        for (row, name) in names.iter().enumerate() {
            svg += &format!(
                "<text x='140' y='{}' text-anchor='end'>{name}</text>\n",
                55 + 28 * row
            );
        }
        for (column, &(figure, heading, decimals)) in COLUMNS[..3].iter().enumerate() {
            let (x, values) = (
                150 + 235 * column,
                names.iter().filter_map(|name| self.median(name, figure)),
            );
            let most = values.clone().fold(0.0, f64::max);
            svg += &format!("<text x='{x}' y='26' font-weight='bold'>{heading}</text>\n");
            for (row, value) in values.enumerate() {
                let (y, width, fill) = (
                    41 + 28 * row,
                    (175.0 * value / most).ceil() as usize,
                    if row < 2 { "#4f46e5" } else { "#a3abba" },
                );
                svg += &format!(
                    "<rect x='{x}' y='{y}' width='{width}' height='19' rx='2' fill='{fill}'/>"
                );
                svg += &format!(
                    "<text x='{}' y='{}'>{value:.decimals$}</text>\n",
                    x + width + 6,
                    y + 14
                );
            }
        }
        svg + "</svg>\n"
    }
}
