//! Bytes to [`Node`]s. serde_yaml is archived upstream, so only this module names it.

mod encoding;
mod error;
mod hints;
mod visit;

use std::collections::HashSet;

pub use encoding::MAX_FILE_SIZE;
pub(crate) use encoding::decode;
pub(crate) use error::ParseError;
pub(crate) use visit::locate;

use crate::node::{Data, Node, Pair};

/// The documents of a file that are not empty, with aliases and merge keys expanded.
pub(crate) fn parse(text: &str, file: usize) -> Result<Vec<Node>, ParseError> {
    hints::refuse_deep_brackets(text)?;
    let mut documents = visit::read(text, file).map_err(|error| hints::explain(text, &error))?;
    documents.retain(|document| !matches!(document.data, Data::Null));
    for document in &mut documents {
        expand(document, text)?;
    }
    Ok(documents)
}

/// `metadata.name` of a file that does not parse as a whole.
pub(crate) fn guess_name(text: &str) -> Option<String> {
    let mut lines = text
        .lines()
        .skip_while(|line| !line.starts_with("metadata:"));
    let mut block = vec![lines.next()?];
    block.extend(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '#'])));

    let documents = parse(&block.join("\n"), 0).ok()?;
    documents.first()?.text("metadata.name").map(Into::into)
}

/// Refuses duplicate keys, and replaces each `<<` by the keys that it brings.
fn expand(node: &mut Node, text: &str) -> Result<(), ParseError> {
    match &mut node.data {
        Data::List(items) => {
            for item in items {
                expand(item, text)?;
            }
            Ok(())
        }
        Data::Map(pairs) => expand_map(pairs, text),
        Data::Null | Data::Scalar(_) => Ok(()),
    }
}

fn expand_map(pairs: &mut Vec<Pair>, text: &str) -> Result<(), ParseError> {
    let at = |pair: &Pair| locate(text, pair.key_span.index).map(|(offset, _)| offset);
    let mut keys = HashSet::new();
    for pair in pairs.iter_mut() {
        if pair.key != "<<" && !keys.insert(pair.key.clone()) {
            return Err(ParseError::new(
                format!("duplicate key `{}`", pair.key),
                "keep one, or join the two",
                at(pair),
            ));
        }
        expand(&mut pair.value, text)?;
    }

    let merges: Vec<_> = pairs.extract_if(.., |pair| pair.key == "<<").collect();
    for merge in merges {
        let sources = if let Data::List(items) = &merge.value.data {
            items
        } else {
            std::slice::from_ref(&merge.value)
        };

        if !sources
            .iter()
            .all(|source| matches!(source.data, Data::Map(_)))
        {
            return Err(ParseError::new(
                "a merge key takes a map or a list of maps",
                "write `<<: *anchor`",
                at(&merge),
            ));
        }

        for pair in sources.iter().flat_map(Node::pairs) {
            if keys.insert(pair.key.clone()) {
                pairs.push(pair.clone());
            }
        }
    }
    Ok(())
}
