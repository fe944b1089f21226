//! Tidemill's image actors.
