//! A move through a real sshd on loopback, with keys and settings of its own.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::support::*;

#[test]
#[ignore = "needs OpenSSH's client and server"]
fn a_script_moves_through_sshd() {
    let (here, there) = (Shell::new(), Shell::new());
    let folder = there.folder.path().display();
    for key in ["host_key", "user_key"] {
        let mut generate = Command::new("ssh-keygen");
        succeeded(
            generate.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(there.path(key)).output().unwrap(),
        );
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let host_key = std::fs::read_to_string(there.path("host_key.pub")).unwrap();
    there.write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
    there.write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub
            PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\nPermitUserRC no
            SetEnv HOME={folder}\n"
        ),
    );
    there.write(
        "ssh_config",
        format!(
            "IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes
            UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile none\n"
        ),
    );
    let mut sshd = Process::spawn(
        Command::new("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(there.path("sshd_config")),
    );
    eventually("sshd listens", || {
        assert!(
            sshd.0.try_wait().unwrap().is_none(),
            "{:?}",
            sshd.0.stderr.take().map(std::io::read_to_string)
        );
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });

    let socket = format!("{folder}/a b;$(echo c)'\"`echo d`*");
    let migrate = || {
        let mut command =
            here.command(&["migrate", "s/tally", "--to", &format!("ssh://127.0.0.1:{port}{socket}")]);
        command.env("LUNATIK_SSH", format!("ssh -F {folder}/ssh_config"));
        command.env("LUNATIK_SSH_PROGRAM", env!("CARGO_BIN_EXE_lunatik")).output().unwrap()
    };
    let _sender = here.daemon();
    here.load_tally("s");
    let said = String::from_utf8(migrate().stderr).unwrap();
    assert!(said.contains(&format!("no daemon is listening on {socket}")), "{said}");
    assert_eq!(here.count("s/tally"), 7);

    let _receiver = there.daemon_with(&["--socket", &socket]);
    succeeded(migrate());
    assert_eq!(there.ok(&["call", "s/tally", "count", "--socket", &socket]), "7\n");
    here.fails(&["call", "s/tally", "count"], "has moved to ssh://127.0.0.1:");
}
