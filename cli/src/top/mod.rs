//! `lunatik top`: the load on the daemon's states and scripts, live or once.
//!
//! A thread of its own asks the daemon, so the keys work whatever the daemon does.

mod view;

use std::io::{self, IsTerminal};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use lunatik::control::{Client, SocketPath};
use lunatik::observe::{Column, MAX_ROWS, Overview};
use lunatik::{Error, Result};
use nix::sys::signal::{SigSet, Signal};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use self::view::{COLUMNS, View};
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
    #[arg(long, value_name = "COLUMN", default_value = "cpu")]
    #[arg(value_parser = PossibleValuesParser::new(COLUMNS.map(|it| it.1)).map(column))]
    sort: Column,
    /// Print one sample as a JSON object
    #[arg(long)]
    json: bool,
    /// The most states, and the most scripts, in one sample
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=MAX_ROWS as i64))]
    rows: u32,
}

fn column(name: String) -> Column {
    COLUMNS.iter().find(|it| it.1 == name).expect("clap has checked the name").0
}

/// The order and the number of the rows that are wanted.
type Query = (Column, u32);

enum Input {
    Overview(Result<Overview>),
    Terminal(io::Result<Event>),
    Signal,
}

pub fn top(socket: SocketPath, Arguments { state, sort: by, json, rows }: Arguments) -> Result<()> {
    let mut daemon = Client::connect(&socket)?;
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
    let ((sender, inputs), (query_sender, queries)) = (unbounded(), unbounded());
    let (signals, keys) = (sender.clone(), sender.clone());
    thread::spawn(move || stop.wait().is_ok() && signals.send(Input::Signal).is_ok());
    thread::spawn(move || while keys.send(Input::Terminal(event::read())).is_ok() {});
    thread::spawn(move || follow(&socket, daemon, state.as_deref(), (by, rows), &queries, &sender));
    let shown = show(&mut terminal, View::new(first, by), &inputs, &query_sender);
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
    queries: &Sender<Query>,
) -> io::Result<()> {
    let (mut asked, mut heard) = (None, Instant::now());
    loop {
        if heard.elapsed() > STALE_TIMEOUT {
            view.error = Some("the daemon does not answer".into());
        }
        terminal.draw(|frame| view.draw(frame))?;
        let query = (view.by, view.rows_wanted());
        if asked.replace(query) != Some(query) {
            // The thread that asks outlasts this loop.
            let _ = queries.send(query);
        }
        match inputs.recv_timeout(INTERVAL) {
            Ok(Input::Overview(overview)) => {
                heard = Instant::now();
                view.update(overview);
            }
            Ok(Input::Terminal(event)) => {
                let Some(key) = event?.as_key_press_event() else { continue };
                match key.code {
                    KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                    KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => return Ok(()),
                    code => view.press(code),
                }
            }
            Ok(Input::Signal) => return Ok(()),
            Err(_) => {}
        }
    }
}
