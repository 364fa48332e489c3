//! `konsort plugin`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::Format;

#[derive(Clone, Copy, ValueEnum)]
pub enum PluginKind {
    Motif,
    Reconciler,
}

#[derive(Subcommand)]
pub enum Plugin {
    /// Write a plugin's crate, with a test and a Katalog that runs it
    #[command(after_help = "Example:\n  konsort plugin new greeter --kind reconciler")]
    New {
        /// The folder, which also names the plugin
        folder: PathBuf,
        /// The sort of plugin
        #[arg(long, value_enum)]
        kind: PluginKind,
    },
    /// Build a crate into a component
    #[command(after_help = "Example:\n  konsort plugin build greeter -o greeter/greeter.wasm")]
    Build {
        /// The crate's folder
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Where to write it [default: the plugin's name and .wasm, in the crate's folder]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print what a plugin says of itself
    #[command(after_help = "Example:\n  konsort plugin inspect cache")]
    Inspect {
        /// A file, a built-in plugin's name, or an oci:// reference
        plugin: String,
        /// The form of the description
        #[arg(short, long, value_enum, default_value = "yaml")]
        output: Format,
    },
    /// Push a component, a YAML Motif or a Katalog to a registry, and print its pinned reference
    #[command(
        after_help = "Example:\n  konsort plugin push greeter.wasm oci://registry.example.com/plugins/greeter:1.0"
    )]
    Push { file: PathBuf, reference: String },
    /// Pull one into the cache, and print its pinned reference
    #[command(
        after_help = "Example:\n  konsort plugin pull oci://registry.example.com/plugins/greeter:1.0 -o greeter.wasm"
    )]
    Pull {
        reference: String,
        /// Also write it to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}
