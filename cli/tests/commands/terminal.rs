//! Runs the command with a pseudo-terminal as its controlling terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use nix::libc;
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::support::*;

pub struct Terminal {
    process: Process,
    keyboard: File,
    device: OwnedFd,
    /// What has been shown and not yet expected.
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn open(shell: &Shell, arguments: &[&str]) -> Self {
        let size = nix::pty::Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = nix::pty::openpty(&size, None).unwrap();
        // Unlike the originals, these copies are closed on exec.
        let (keyboard, end) =
            (File::from(pty.master.try_clone().unwrap()), || pty.slave.try_clone().unwrap());
        let mut command = shell.command(arguments);
        command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
        // SAFETY: both calls are async-signal-safe, and take no pointers.
        unsafe {
            command.pre_exec(|| match libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0 {
                true => Err(std::io::Error::last_os_error()),
                false => Ok(()),
            })
        };
        let (process, screen) = (Process(command.spawn().unwrap()), Arc::<Mutex<Vec<u8>>>::default());
        let (mut display, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut bytes) {
                shown.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { process, keyboard, device: end(), screen }
    }

    /// Waits for the text, and returns what was shown before it.
    #[track_caller]
    pub fn expect(&self, wanted: &str) -> String {
        let mut before = Vec::new();
        eventually(&format!("the terminal showed {wanted:?}"), || {
            let mut screen = self.screen.lock().unwrap();
            let found = screen.windows(wanted.len()).position(|window| window == wanted.as_bytes());
            found.map(|start| before.extend(screen.drain(..start + wanted.len()).take(start))).is_some()
        });
        String::from_utf8_lossy(&before).into()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for a prompt, types, and waits for an answer.
    #[track_caller]
    pub fn enter(&mut self, prompt: &str, keys: &str, answer: &str) -> String {
        self.expect(prompt);
        self.press(keys);
        self.expect(answer)
    }

    /// Waits for the command to end, checks that it has left the terminal as it was, and gives its status.
    #[track_caller]
    pub fn status(mut self) -> Option<i32> {
        eventually("the command has ended", || self.process.0.try_wait().unwrap().is_some());
        let modes = tcgetattr(&self.device).unwrap().local_flags;
        assert!(modes.contains(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG), "{modes:?}");
        self.process.0.wait().unwrap().code()
    }
}
