//! The addresses that the host listens on.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

const BACKLOG: i32 = 1024;

/// The value of a flag such as `--listen`.
#[derive(Clone, Copy)]
pub enum Address {
    /// As in Go, `:8080` is this port on every interface, in IPv4 and in IPv6.
    Everywhere(u16),
    One(SocketAddr),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => {
                let numeric = text.replace("localhost:", "127.0.0.1:");
                numeric.parse().ok().map(Self::One)
            }
        };

        parsed.ok_or("expected an address and a port, such as 127.0.0.1:8080")
    }

    pub async fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::One(address) => TcpListener::bind(address).await,
            Self::Everywhere(port) => match bind_both_families(port) {
                // The machine has no IPv6. A taken port must not leave us with half of the clients.
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                    TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
                }
                bound => bound,
            },
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everywhere(port) => write!(formatter, ":{port}"),
            Self::One(address) => write!(formatter, "{address}"),
        }
    }
}

fn bind_both_families(port: u16) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    // The default for this differs between machines.
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;

    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}
