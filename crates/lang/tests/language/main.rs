//! The language, tested with graphs as text.

mod corpus;
mod elaboration;
mod expressions;
mod formatting;
mod imports;
mod limits;
mod mistakes;
mod mutation;
mod settings;
mod subgraphs;
mod support;
