//! The #[actor] attribute of Tidemill.
