//! The language, through the commands that need no cluster.
