//! Tidemill as users meet it: graphs as text, through the command line and the engine.

mod command;
mod docs;
mod each;
mod images;
mod parallel;
mod picture;
mod prover;
mod safety;
mod schedule;
mod steering;
mod streams;
mod support;
mod timing;
