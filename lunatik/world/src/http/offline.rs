//! What takes the place of `network.rs` in a build without the feature `net`. Nothing is sent, and no URL opens.

use std::sync::Arc;

use lunatik_base::{Error, Result};
use lunatik_state::Context;

use super::message::{Inbound, Request, Response};

#[derive(Default)]
pub struct Network {}

pub(crate) struct Gateway;

pub(crate) enum Site {}

pub(crate) enum Guest {}

fn lacking<T>() -> Result<T> {
    Err(Error::Argument("HTTP needs the feature `net`, which this build lacks".into()))
}

impl Gateway {
    pub fn new(_: Arc<Network>) -> Self {
        Self
    }

    pub fn fetch(
        &self,
        _: Context,
        _: &Request,
        _: usize,
        _: bool,
        _: impl FnOnce(Context, Result<Response, String>),
    ) -> Result<()> {
        lacking()
    }

    pub fn open(&mut self, _: Context, _: bool, _: impl Fn(Context, u64)) -> Result<Site> {
        lacking()
    }
}

impl Site {
    pub fn url(&self) -> &str {
        match *self {}
    }

    pub fn take(&self, _: u64) -> Option<(Inbound, Guest)> {
        match *self {}
    }
}

impl Guest {
    pub fn respond(self, _: Response) {
        match self {}
    }
}
