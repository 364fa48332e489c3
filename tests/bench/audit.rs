//! Follows the API server's audit log.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
};

use crate::harness::*;

pub fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

pub fn seconds(time: &str) -> f64 {
    time.parse::<jiff::Timestamp>()
        .unwrap()
        .as_duration()
        .as_secs_f64()
}

pub struct Audit {
    log: BufReader<File>,
    /// Parsed only when they are taken, so that the measuring takes no processor from the measured.
    lines: Vec<String>,
    last_growth: f64,
}

impl Audit {
    pub fn new(lab: &Lab) -> Self {
        let mut log = BufReader::new(File::open(&lab.cluster.audit_log).unwrap());
        log.seek(SeekFrom::End(0)).unwrap();
        Self {
            log,
            lines: vec![String::new()],
            last_growth: now(),
        }
    }

    fn read(&mut self) {
        while self.log.read_line(self.lines.last_mut().unwrap()).unwrap() > 0 {
            let line = self.lines.last_mut().unwrap();
            if !line.ends_with('\n') {
                continue;
            }
            // Sharded replicas never stop renewing these.
            if line.contains(r#""resource":"leases""#) {
                line.clear();
            } else {
                self.last_growth = now();
                self.lines.push(String::new());
            }
        }
    }

    /// Whether there have been this many requests, and then none for a second.
    pub fn is_quiet_after(&mut self, requests: usize) -> bool {
        self.read();
        self.lines.len() > requests && now() - self.last_growth > 1.0
    }

    /// The requests since the last time.
    pub fn take(&mut self) -> Vec<Request> {
        self.read();
        self.lines
            .drain(..self.lines.len() - 1)
            .filter_map(|line| Request::parse(&line))
            .collect()
    }
}
