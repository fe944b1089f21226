//! The language, tested with graphs as text.

mod conversion;
mod corpus;
mod elaboration;
mod expressions;
mod formatting;
mod imports;
mod limits;
mod mistakes;
mod mutation;
mod sdf3;
mod settings;
mod subgraphs;
mod support;
