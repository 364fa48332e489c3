//! `konsort plugin`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::{Connection, Format, References, Sources};

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    Typescript,
    Go,
    Python,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PluginKind {
    Motif,
    Reconciler,
}

#[derive(Subcommand)]
pub enum Plugin {
    /// Write a plugin's project, with a test and a Katalog that runs it
    #[command(after_help = "Example:\n  konsort plugin new greeter --lang typescript")]
    New {
        /// The folder, which also names the plugin
        folder: PathBuf,
        /// The sort of plugin
        #[arg(long, value_enum, default_value = "reconciler")]
        kind: PluginKind,
        /// Its language; a motif is written in Rust
        #[arg(long, value_enum, default_value = "rust")]
        lang: Language,
    },
    /// Build a project into a component, and fetch what that needs
    #[command(after_help = "Example:\n  konsort plugin build greeter -o greeter/greeter.wasm")]
    Build {
        /// The project's folder
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Where to write it [default: the plugin's name and .wasm, in the project's folder]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Build it again whenever a source file is saved
        #[arg(long)]
        watch: bool,
    },
    /// Record one call of a live CR's reconciler, with no side effects
    #[command(after_help = "Example:\n  konsort plugin capture greeting/hello -o case.json")]
    Capture {
        /// The CR
        #[arg(value_name = "KIND/NAME")]
        resource: String,
        /// Where to write the case [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        sources: Sources,
        #[command(flatten)]
        connection: Connection,
    },
    /// Make a recorded call again, with no cluster, and print what comes of it
    #[command(
        after_help = "It fails if that differs from what was recorded.\n\nExample:\n  konsort plugin replay case.json greeter.wasm"
    )]
    Replay {
        /// A file from `plugin capture`
        case: PathBuf,
        /// The plugin to call [default: the one that was recorded]
        plugin: Option<String>,
        #[command(flatten)]
        references: References,
    },
    /// Print what a plugin says of itself
    #[command(after_help = "Example:\n  konsort plugin inspect cache")]
    Inspect {
        /// A file, a built-in plugin's name, or an oci:// reference
        plugin: String,
        /// The form of the description
        #[arg(short, long, value_enum, default_value = "yaml")]
        output: Format,
        #[command(flatten)]
        references: References,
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
        #[command(flatten)]
        references: References,
    },
}
