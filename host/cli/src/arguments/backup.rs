//! `konsort backup`.

use std::time::Duration;

use clap::Subcommand;

use super::{Connection, seconds};

#[derive(Subcommand)]
#[command(mut_subcommands = |command| command.mut_arg("namespace", |namespace| namespace.help("The namespace of the CR or the Secret")))]
pub enum Backup {
    /// Back a CR's resources up, and wait until that is done
    #[command(after_help = "Example:\n  konsort backup now shop/acme -n acme")]
    Now {
        /// The CR
        #[arg(value_name = "KIND/NAME")]
        owner: String,
        /// Only this one of its resources
        #[arg(long, value_name = "NAME")]
        resource: Option<String>,
        /// Stop waiting after this long; the backup goes on
        #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = seconds::<1, 604_800>)]
        timeout: Duration,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the backups that can be restored, through a short-lived pod
    #[command(
        after_help = "Examples:\n  konsort backup list shop/acme -n acme\n  konsort backup list --secret acme-archive-app -n acme"
    )]
    List {
        /// The CR
        #[arg(value_name = "KIND/NAME", required_unless_present = "secret")]
        owner: Option<String>,
        /// List all in the bucket that this Secret opens, also those of CRs that have gone
        #[arg(long, value_name = "NAME", conflicts_with = "owner")]
        secret: Option<String>,
        /// Let the cluster choose the pod's user, as OpenShift does
        #[arg(long)]
        cluster_assigns_user: bool,
        #[command(flatten)]
        connection: Connection,
    },
}
