//! `lunatik top`: the load on the daemon's states and scripts, live or once.
//!
//! A thread of its own asks the daemon, so the keys work whatever the daemon does.

mod view;

use std::io::{self, IsTerminal};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use lunatik::control::{Client, SocketPath};
use lunatik::observe::{Column, MAX_ROWS, Overview};
use lunatik::{Error, Result};
use nix::sys::signal::{SigSet, Signal};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use self::view::View;
use crate::console::Console;
use crate::listing;

const INTERVAL: Duration = Duration::from_secs(1);
/// The first rates come sooner.
const FIRST_INTERVAL: Duration = Duration::from_millis(500);
/// After so long without an overview, the screen says that it is old.
const STALE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Arguments {
    /// The state [default: all]
    state: Option<String>,
    /// What to sort by
    #[arg(long, value_enum, value_name = "COLUMN", default_value_t = Sort::Cpu)]
    sort: Sort,
    /// Print one sample as a JSON object
    #[arg(long)]
    json: bool,
    /// The most states, and the most scripts, in one sample
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=MAX_ROWS as i64))]
    rows: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    Cpu,
    Events,
    Queued,
    Dropped,
    Memory,
    Peak,
    Name,
}

impl From<Sort> for Column {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Cpu => Self::Cpu,
            Sort::Events => Self::Events,
            Sort::Queued => Self::Queued,
            Sort::Dropped => Self::Dropped,
            Sort::Memory => Self::Memory,
            Sort::Peak => Self::Peak,
            Sort::Name => Self::Name,
        }
    }
}

/// The order and the number of the rows that are wanted.
type Query = (Column, u32);

enum Input {
    Overview(Result<Overview>),
    Terminal(io::Result<Event>),
    Signal,
}

pub fn top(socket: SocketPath, Arguments { state, sort, json, rows }: Arguments) -> Result<()> {
    let (mut daemon, by) = (Client::connect(&socket)?, sort.into());
    let first = daemon.overview(state.as_deref(), by, rows)?;
    if json || !io::stdout().is_terminal() {
        thread::sleep(INTERVAL);
        let sample = daemon.overview(state.as_deref(), by, rows)?;
        Console::new().print(&if json { listing::json(&sample) } else { view::plain(&sample) });
        return Ok(());
    }

    // Blocked before any thread starts, so that the terminal is restored on the way out.
    let stop = SigSet::from(Signal::SIGTERM) | Signal::SIGINT | Signal::SIGHUP;
    stop.thread_block().expect("these are valid signals");
    let unusable = |error| Error::Argument(format!("cannot use the terminal: {error}"));
    let mut terminal = ratatui::try_init().map_err(unusable)?;
    let ((sender, inputs), (ask, queries)) = (unbounded(), unbounded());
    let (signals, keys) = (sender.clone(), sender.clone());
    thread::spawn(move || stop.wait().is_ok() && signals.send(Input::Signal).is_ok());
    thread::spawn(move || while keys.send(Input::Terminal(event::read())).is_ok() {});
    thread::spawn(move || follow(&socket, daemon, state.as_deref(), (by, rows), &queries, &sender));
    let shown = show(&mut terminal, View::new(first, by), &inputs, &ask);
    shown.and(terminal.show_cursor()).and(ratatui::try_restore()).map_err(unusable)
}

/// Asks at intervals, and whenever the query changes. A daemon that has gone is tried again.
fn follow(
    socket: &SocketPath,
    daemon: Client,
    state: Option<&str>,
    mut query: Query,
    queries: &Receiver<Query>,
    sender: &Sender<Input>,
) {
    let (mut daemon, mut interval) = (Some(daemon), FIRST_INTERVAL);
    loop {
        match queries.recv_timeout(std::mem::replace(&mut interval, INTERVAL)) {
            Ok(changed) => query = queries.try_iter().last().unwrap_or(changed),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let overview = daemon.take().map_or_else(|| Client::connect(socket), Ok).and_then(|mut client| {
            client.overview(state, query.0, query.1).inspect(|_| daemon = Some(client))
        });
        if sender.send(Input::Overview(overview)).is_err() {
            return;
        }
    }
}

fn show(
    terminal: &mut DefaultTerminal,
    mut view: View,
    inputs: &Receiver<Input>,
    ask: &Sender<Query>,
) -> io::Result<()> {
    let (mut asked, mut heard) = (None, Instant::now());
    loop {
        if heard.elapsed() > STALE_TIMEOUT {
            view.trouble = Some("the daemon does not answer".into());
        }
        terminal.draw(|frame| view.draw(frame))?;
        let query = (view.by, view.rows_wanted());
        if asked.replace(query) != Some(query) {
            // The thread that asks outlasts this loop.
            let _ = ask.send(query);
        }
        match inputs.recv_timeout(INTERVAL) {
            Ok(Input::Overview(overview)) => {
                heard = Instant::now();
                view.update(overview);
            }
            Ok(Input::Terminal(event)) => {
                match event?.as_key_press_event().map(|key| (key.code, key.modifiers)) {
                    Some(
                        (KeyCode::Char('q') | KeyCode::Esc, _)
                        | (KeyCode::Char('c' | 'd'), KeyModifiers::CONTROL),
                    ) => {
                        return Ok(());
                    }
                    Some((key, _)) => view.press(key),
                    None => {}
                }
            }
            Ok(Input::Signal) => return Ok(()),
            Err(_) => {}
        }
    }
}
