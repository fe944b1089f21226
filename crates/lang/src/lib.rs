//! The .flow language: parser, formatter and elaboration.
