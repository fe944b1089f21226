//! Tidemill as users meet it: graphs as text, through the command line and the engine.

mod abstracts;
mod allocation;
mod cache;
mod command;
mod docs;
mod dynamic;
mod each;
mod flags;
mod images;
mod interpreter;
mod parallel;
mod picture;
mod prover;
mod random;
mod safety;
mod schedule;
mod steering;
mod streams;
mod support;
mod timing;
mod values;
mod versions;
