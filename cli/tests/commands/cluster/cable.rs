//! A way to the test's own NATS server that can be unplugged. Neither end is told, as when a link fails.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::nats::Nats;

pub struct Cable {
    pub url: String,
    is_plugged: Arc<AtomicBool>,
}

impl Cable {
    pub fn to(nats: &Nats) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), nats.port);
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let cable = Self { url, is_plugged: Arc::new(AtomicBool::new(true)) };
        let is_plugged = cable.is_plugged.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().map_while(Result::ok) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { return };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let is_plugged = is_plugged.clone();
                    std::thread::spawn(move || carry(from, to, &is_plugged));
                }
            }
        });
        cable
    }

    pub fn plug(&self, is_plugged: bool) {
        self.is_plugged.store(is_plugged, SeqCst);
    }
}

/// What was sent meanwhile arrives late.
fn carry(mut from: TcpStream, mut to: TcpStream, is_plugged: &AtomicBool) {
    let mut bytes = [0; 1 << 16];
    to.set_nodelay(true).unwrap();
    while let Ok(length @ 1..) = from.read(&mut bytes) {
        while !is_plugged.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(10));
        }
        if to.write_all(&bytes[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
