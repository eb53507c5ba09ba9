//! A real nats-server on loopback, with a port and a store of its own. The benchmark uses it too.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub struct Nats {
    pub port: u16,
    folder: TempDir,
    /// Lines of its configuration.
    settings: String,
    server: Option<Child>,
}

impl Nats {
    pub fn start(settings: &str) -> Self {
        let mut nats =
            Self { port: 0, folder: TempDir::new().unwrap(), settings: settings.into(), server: None };
        nats.restart();
        nats
    }

    /// One that starts with the store in that archive.
    #[allow(dead_code, reason = "the benchmark has no use for it")]
    pub fn with_store(archive: &str) -> Self {
        let mut nats =
            Self { port: 0, folder: TempDir::new().unwrap(), settings: String::new(), server: None };
        assert!(
            Command::new("tar").args(["-xzf", archive]).current_dir(&nats.folder).status().unwrap().success()
        );
        nats.restart();
        nats
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Makes a request in NATS's own protocol.
    pub fn request(&self, subject: &str, body: &str) -> serde_json::Value {
        self.publish(&format!("PUB {subject} answer {}\r\n{body}", body.len()))
    }

    /// Deletes a key as a node would, by writing a marker.
    #[allow(dead_code, reason = "the benchmark has no use for it")]
    pub fn delete(&self, bucket: &str, key: &str) {
        let header = "NATS/1.0\r\nKV-Operation: DEL\r\n\r\n";
        let answer =
            self.publish(&format!("HPUB $KV.{bucket}.{key} answer {0} {0}\r\n{header}", header.len()));
        assert!(answer["seq"].is_u64(), "{answer}");
    }

    fn publish(&self, message: &str) -> serde_json::Value {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        write!(stream, "CONNECT {{\"headers\": true}}\r\nSUB answer 1\r\n{message}\r\n").unwrap();
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        serde_json::from_str(&lines.find(|line| line.starts_with('{')).unwrap()).unwrap()
    }

    pub fn bytes_in(&self, stream: &str) -> u64 {
        self.request(&format!("$JS.API.STREAM.INFO.{stream}"), "")["state"]["bytes"].as_u64().unwrap()
    }

    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// Kills it, and starts it with the same port and store.
    pub fn restart(&mut self) {
        self.kill();
        std::fs::write(self.folder.path().join("nats.conf"), &self.settings).unwrap();
        let port = if self.port == 0 { "-1".into() } else { self.port.to_string() };
        // Debian puts it where a user's path does not reach.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        let mut command = Command::new("nats-server");
        command.args(["-c", "nats.conf", "-a", "127.0.0.1", "-p", &port, "-js", "-sd", "."]);
        let server = command.current_dir(&self.folder).env("PATH", path).stderr(Stdio::piped()).spawn();
        let server = self.server.insert(server.expect("this needs nats-server"));
        let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
        let said: Vec<_> = log.by_ref().take_while(|line| !line.ends_with("Server is ready")).collect();
        let port = said.iter().find_map(|line| line.split_once("client connections on 127.0.0.1:"));
        self.port = port.unwrap_or_else(|| panic!("nats-server said {said:#?}")).1.parse().unwrap();
        std::thread::spawn(move || log.count());
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
