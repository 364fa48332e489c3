//! Bytes to [`Node`]s. serde_yaml is archived upstream, so only this module names it.

mod encoding;
mod hints;
mod visit;
mod write;

use std::collections::HashSet;

pub(crate) use encoding::decode;
pub(crate) use visit::locate;
pub use write::to_yaml;

use crate::node::{Data, Node, Pair};

/// The largest file that is read.
pub const MAX_FILE_SIZE: usize = 4 << 20;

/// A file is not YAML that Konsort can read.
#[derive(Debug)]
pub(crate) struct Fault {
    pub message: String,
    pub help: Option<String>,
    /// A byte offset into the decoded text.
    pub offset: Option<usize>,
}

impl Fault {
    fn new(message: impl Into<String>, help: &str, offset: Option<usize>) -> Self {
        Self {
            message: message.into(),
            help: Some(help.into()),
            offset,
        }
    }
}

/// The documents of a file that are not empty, with aliases and merge keys expanded.
pub(crate) fn parse(text: &str, file: usize) -> Result<Vec<Node>, Fault> {
    hints::refuse_deep_brackets(text)?;
    let mut documents = visit::read(text, file).map_err(|error| hints::explain(text, &error))?;
    documents.retain(|document| !matches!(document.data, Data::Null));
    documents
        .iter_mut()
        .try_for_each(|document| expand(document, text))?;
    Ok(documents)
}

/// `metadata.name` of a file that does not parse as a whole.
pub(crate) fn guess_name(text: &str) -> Option<String> {
    let mut lines = text
        .lines()
        .skip_while(|line| !line.starts_with("metadata:"));
    let block: Vec<_> = lines
        .next()
        .into_iter()
        .chain(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '#'])))
        .collect();
    parse(&block.join("\n"), 0)
        .ok()?
        .first()?
        .text("metadata.name")
        .map(Into::into)
}

/// Refuses duplicate keys, and replaces each `<<` by the keys that it brings.
fn expand(node: &mut Node, text: &str) -> Result<(), Fault> {
    let pairs = match &mut node.data {
        Data::List(items) => return items.iter_mut().try_for_each(|item| expand(item, text)),
        Data::Map(pairs) => pairs,
        _ => return Ok(()),
    };
    let at = |pair: &Pair| locate(text, pair.key_span.index).map(|(offset, _)| offset);
    let mut keys = HashSet::new();
    for pair in pairs.iter_mut() {
        if pair.key != "<<" && !keys.insert(pair.key.clone()) {
            return Err(Fault::new(
                format!("duplicate key `{}`", pair.key),
                "keep one, or join the two",
                at(pair),
            ));
        }
        expand(&mut pair.value, text)?;
    }
    for merge in pairs
        .extract_if(.., |pair| pair.key == "<<")
        .collect::<Vec<_>>()
    {
        let sources = if let Data::List(items) = &merge.value.data {
            items
        } else {
            std::slice::from_ref(&merge.value)
        };
        if !sources
            .iter()
            .all(|source| matches!(source.data, Data::Map(_)))
        {
            return Err(Fault::new(
                "a merge key takes a map or a list of maps",
                "write `<<: *anchor`",
                at(&merge),
            ));
        }
        pairs.extend(
            sources
                .iter()
                .flat_map(Node::pairs)
                .filter(|pair| keys.insert(pair.key.clone()))
                .cloned(),
        );
    }
    Ok(())
}
